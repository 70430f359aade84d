package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/engine/strictjson"
	"github.com/qtrace/qtrace/internal/open"
	"github.com/qtrace/qtrace/internal/textfile"
)

// addProfileFlag adds --profile. Before the command runs, the file's text is validated and put in profile.
func addProfileFlag(command *cobra.Command, profile *[]byte) {
	var path string
	command.Flags().Func("profile", "extend the engine's profile with `FILE`", func(given string) error {
		switch {
		case given == "":
			return errors.New("give a file")
		case path != "":
			return errors.New("give one profile, with the keys of both")
		}
		path = given
		return nil
	})
	command.PersistentPreRunE = func(*cobra.Command, []string) (err error) {
		if path == "" {
			return nil
		}
		if *profile, err = readProfile(path); err != nil {
			return failure{err}
		}
		return nil
	}
}

func readProfile(path string) ([]byte, error) {
	text, err := readProfileText(path)
	if err == nil {
		err = open.CheckProfile(text)
	}
	if _, placed := errors.AsType[*strictjson.Error](err); placed {
		return nil, fmt.Errorf("%s:%w", path, err)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("%w; give --profile a JSON file that you may read", pathErr.Err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the profile %s: %w", path, err)
	}
	return text, nil
}

func readProfileText(path string) ([]byte, error) {
	const most = 2*engine.MaxProfileSize + 2 // in UTF-16, with its mark
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, most+1))
	if err != nil {
		return nil, err
	}
	if len(data) > most {
		return nil, engine.ErrProfileSize
	}
	text, err := textfile.Decode(data)
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "; ") // its advice is for SQL
		return nil, fmt.Errorf("%s; save it as JSON in UTF-8", cause)
	}
	return []byte(text), nil
}
