package cli

import "github.com/spf13/cobra"

func newOperators() *cobra.Command { return &cobra.Command{Use: "operators TRACE"} }
