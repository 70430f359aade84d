package cli

import "github.com/spf13/cobra"

func newWaits() *cobra.Command { return &cobra.Command{Use: "waits TRACE"} }
