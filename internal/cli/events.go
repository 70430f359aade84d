package cli

import "github.com/spf13/cobra"

func newEvents() *cobra.Command { return &cobra.Command{Use: "events TRACE"} }
