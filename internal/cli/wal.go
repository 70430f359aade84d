package cli

import "github.com/spf13/cobra"

func newWAL() *cobra.Command { return &cobra.Command{Use: "wal TRACE"} }
