package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qtrace/qtrace/internal/cli/view"
)

// onTerminal returns what use writes to a pseudo-terminal.
func onTerminal(t *testing.T, use func(terminal *os.File)) string {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer master.Close()
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		defer terminal.Close()
		use(terminal)
	}()
	shown, _ := io.ReadAll(master) // it ends in an error when the other side closes
	return string(shown)
}

func TestColourOnATerminal(t *testing.T) {
	path := saveSample(t, "query")
	for setting, want := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=1": false, "TERM=dumb": false} {
		shown := onTerminal(t, func(terminal *os.File) {
			command := exec.Command("qtrace", "report", path)
			command.Stdout, command.Env = terminal, []string{"TERM=xterm", setting}
			if err := command.Run(); err != nil {
				t.Error(err)
			}
		})
		if !strings.Contains(shown, "run_plan") || strings.Contains(shown, "\x1b") != want {
			t.Errorf("with %s, the terminal got %q", setting, shown)
		}
	}
}

func TestProgressBarOnlyOnATerminal(t *testing.T) {
	t.Setenv("TERM", "xterm")
	save := func(out io.Writer) {
		progress := view.NewProgress(out)
		progress.Step("saving", func() (done, total uint64) { return 1000, 4000 })
		progress.End()
	}
	if shown := onTerminal(t, func(terminal *os.File) { save(terminal) }); !strings.Contains(shown, "\rsaving: █████░") {
		t.Errorf("the terminal got %q", shown)
	}
	var log strings.Builder
	if save(&log); log.String() != "qtrace: saving\nqtrace: saving: 1,000 of 4,000 calls\n" {
		t.Errorf("the log got %q", log.String())
	}
}

func TestOnlyASecondInterruptEndsTheSaving(t *testing.T) {
	guard := make(chan os.Signal, 1) // so that an interrupt too many cannot end the tests
	signal.Notify(guard, os.Interrupt)
	defer signal.Stop(guard)
	s := &session{progress: view.NewProgress(io.Discard)}
	running, saving, stop := s.watchInterrupts()
	defer stop()
	interrupt := func() {
		if err := unix.Kill(os.Getpid(), unix.SIGINT); err != nil {
			t.Fatal(err)
		}
	}
	interrupt()
	<-running.Done()
	if saving.Err() != nil {
		t.Fatal("one interrupt ended the saving")
	}
	// An interrupt that follows the first too closely is taken for its echo.
	for tries := 0; saving.Err() == nil; tries++ {
		if tries == 200 {
			t.Fatal("further interrupts did not end the saving")
		}
		interrupt()
		time.Sleep(signalEcho)
	}
}
