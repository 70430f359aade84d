package cli

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/qtrace/qtrace/internal/cli/view"
	"github.com/qtrace/qtrace/trace"
)

// The losses that repeat what Reader.Cut says.
const recordingCutLoss, fileCutLoss = "cut", "file_cut_off"

// reading is action for a command whose first argument is a trace. It warns of
// what the trace lacks, so that no view can leave that out.
func reading(work func(page *view.Page, r *trace.Reader, args []string) error) func(*cobra.Command, []string) error {
	return action(func(page *view.Page, args []string) error {
		r, err := openTrace(args[0])
		if err != nil {
			return err
		}
		defer func() { _ = r.Close() }()
		warnOfLosses(r)
		return work(page, r, args)
	})
}

func openTrace(path string) (*trace.Reader, error) {
	r, err := trace.Open(path)
	switch {
	case errors.Is(err, trace.ErrNotTrace):
		return nil, fmt.Errorf("%s is not a qtrace file; give one that 'qtrace run' or 'qtrace demo' saved", path)
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s does not exist; check the name, or make a trace with 'qtrace run'", path)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("no permission to read %s; a trace is private to the user who made it, who can share it with chmod", path)
	}
	return r, err
}

func warnOfLosses(r *trace.Reader) {
	losses := r.Losses()
	if reason := r.Cut(); reason != "" {
		if losses[fileCutLoss] > 0 {
			reason += "; copy it again in full, or record it again"
		}
		warn("this trace is cut short: " + reason)
		delete(losses, recordingCutLoss)
		delete(losses, fileCutLoss)
	}
	if len(losses) > 0 {
		warn("this trace has losses: " + view.Losses(losses))
	}
}
