package cli

import "github.com/spf13/cobra"

func newFind() *cobra.Command { return &cobra.Command{Use: "find TRACE"} }
