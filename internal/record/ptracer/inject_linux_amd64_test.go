package ptracer

import (
	"errors"
	"io"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qtrace/qtrace/internal/testenv"
)

// As in the helper, no hold may get the main thread, which never ends.
func init() { runtime.LockOSThread() }

// A call whose result nobody needs, such as a close, may be the one that meets the deadline.
func TestHoldFailsOnceItsThreadIsLost(t *testing.T) {
	testenv.Ptrace(t)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cat := exec.Command("cat")
	in, err := cat.StdinPipe()
	check(err)
	out, err := cat.StdoutPipe()
	check(err)
	check(cat.Start())
	defer func() { _, _ = cat.Process.Kill(), cat.Wait() }()
	echo := func() {
		t.Helper()
		_, err := in.Write([]byte{1})
		check(err)
		_, err = io.ReadFull(out, make([]byte, 1))
		check(err)
	}
	echo()
	target, err := lock(cat.Process.Pid)
	check(err)
	defer target.release()
	before, err := target.Status()
	check(err)

	var next error
	err = target.hold(func(h *hold) error {
		return h.withStub(nil, func() error {
			name, err := h.stackString("")
			h.deadline = time.Now()
			_, _ = h.syscall(unix.SYS_READ, 0, name, 1) // which blocks
			_, next = h.syscall(unix.SYS_GETPID)
			return err
		})
	})
	if !errors.Is(err, errTooSlow) || !errors.Is(next, errTooSlow) {
		t.Errorf("the hold gave %v, and a further call %v", err, next)
	}

	_, err = in.Write([]byte{1}) // for our read
	check(err)
	for waiting := 1; waiting > 0; time.Sleep(time.Millisecond) {
		waiting, err = unix.IoctlGetInt(int(in.(interface{ Fd() uintptr }).Fd()), unix.TIOCINQ)
		check(err)
	}
	echo()
	after, err := target.Status()
	check(err)
	if after["SigBlk"] != before["SigBlk"] {
		t.Errorf("its blocked signals went from %s to %s", before["SigBlk"], after["SigBlk"])
	}
}
