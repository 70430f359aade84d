package cli

import (
	"os"

	"github.com/spf13/cobra"
)

// addProfileFlag adds --profile, which reads a file's text into profile.
func addProfileFlag(command *cobra.Command, profile *[]byte) {
	command.Flags().Func("profile", "extend the engine's profile with `FILE`", func(path string) (err error) {
		*profile, err = os.ReadFile(path)
		return err
	})
}
