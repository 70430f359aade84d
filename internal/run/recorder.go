package run

import (
	"errors"

	"github.com/qtrace/qtrace/trace"
)

func recorderSupported() error { return errors.New("the recorder is not built yet") }

func newRecorder(*trace.Writer, Options, string) recorder { return nil }
