package record

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/qtrace/qtrace/internal/record/procfs"
)

// Supported says why this machine cannot record, if it cannot.
func Supported() error {
	info, err := os.ReadFile("/proc/cpuinfo")
	if err != nil {
		return fmt.Errorf("recording needs /proc: %w; mount it", err)
	}
	return checkProcessor(string(info))
}

func checkProcessor(cpuinfo string) error {
	_, flags, _ := strings.Cut(cpuinfo, "\nflags")
	flags, _, _ = strings.Cut(flags, "\n")
	// Some hypervisors hide constant_tsc but give the kernel the frequency.
	if !slices.ContainsFunc(strings.Fields(flags), func(f string) bool { return f == "constant_tsc" || f == "tsc_known_freq" }) {
		return errors.New("this processor is not supported: it has no steady time-stamp counter (constant_tsc); in a virtual machine, pass the host's processor through")
	}
	return nil
}

// checkProcess refuses a process that recording could harm, by its status and ours.
func checkProcess(pid int, theirs, ours map[string]string) error {
	switch locked := theirs["VmLck"]; {
	case strings.Contains(theirs["x86_Thread_features"], "shstk"):
		return fmt.Errorf("process %d uses a shadow stack, which forbids the recorder's returns; start it with GLIBC_TUNABLES=glibc.cpu.hwcaps=-SHSTK", pid)
	case locked != "" && locked != "0 kB":
		return fmt.Errorf("process %d locks memory, which could keep its code from being restored; start it without mlock", pid)
	}
	// A filter may kill the process for a system call that we add. One that we run
	// under ourselves, as in a container, is taken to allow what we do.
	if mode := theirs["Seccomp"]; mode != "" && mode != "0" && (mode != ours["Seccomp"] || theirs["Seccomp_filters"] != ours["Seccomp_filters"]) {
		return fmt.Errorf("process %d has a seccomp filter, which might kill it for the recorder's system calls; run qtrace in the same container, or start the process without the filter", pid)
	}
	return nil
}

func checkTarget(p *procfs.Process) error {
	theirs, err := p.Status()
	if err != nil {
		return err
	}
	self, err := procfs.Open(os.Getpid())
	if err != nil {
		return err
	}
	defer self.Close()
	ours, err := self.Status()
	if err != nil {
		return err
	}
	return checkProcess(p.PID, theirs, ours)
}
