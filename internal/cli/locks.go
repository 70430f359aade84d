package cli

import "github.com/spf13/cobra"

func newLocks() *cobra.Command { return &cobra.Command{Use: "locks TRACE"} }
