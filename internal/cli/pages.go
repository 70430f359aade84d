package cli

import "github.com/spf13/cobra"

func newPages() *cobra.Command { return &cobra.Command{Use: "pages TRACE"} }
