package ptracer

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

func TestDeadmanKillsAProcessThatHangs(t *testing.T) {
	const variable = "QTRACE_TEST_DEADMAN"
	if os.Getenv(variable) != "" {
		if _, err := newDeadman(); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		return
	}
	hung := exec.Command(os.Args[0], "-test.run", t.Name())
	hung.Env = append(os.Environ(), variable+"=1")
	out, err := hung.CombinedOutput()
	if hung.ProcessState == nil || hung.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		t.Errorf("it ended with %v: %s", err, out)
	}
}
