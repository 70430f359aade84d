//go:build !(linux && amd64)

package record

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"

	"github.com/qtrace/qtrace/trace"
)

// Supported says why this machine cannot record.
func Supported() error {
	return fmt.Errorf("recording needs Linux on x86-64, and this is %s on %s; record there, and read the trace here", runtime.GOOS, runtime.GOARCH)
}

// Helper does not exist on this system.
type Helper struct{}

// Launch fails on this system.
func Launch(*exec.Cmd) (*Helper, error) { return nil, Supported() }

// Recording does not exist on this system.
type Recording struct{}

// Prepare fails on this system.
func Prepare(context.Context, int, *trace.Writer, Options) (*Recording, error) {
	return nil, Supported()
}

// Start fails on this system.
func (*Recording) Start() error { return Supported() }

// Stop fails on this system.
func (*Recording) Stop() error { return Supported() }

// Finish fails on this system.
func (*Recording) Finish(context.Context) error { return Supported() }

// Progress is zero on this system.
func (*Recording) Progress() Progress { return Progress{} }
