package ptracer

import (
	"fmt"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// deadman has the kernel act when the helper stalls, since a tracee waits for its
// tracer at every signal. A helper that was stopped is continued, and one that
// still does nothing is killed, which frees its tracees within a second.
type deadman struct {
	timers []int32
	fed    time.Time
}

var deadmanAlarms = []struct {
	signal unix.Signal
	after  time.Duration
}{{unix.SIGCONT, 300 * time.Millisecond}, {unix.SIGKILL, 950 * time.Millisecond}}

// feedEvery is how often a deadman should be fed.
const feedEvery = 20 * time.Millisecond

func newDeadman() (*deadman, error) {
	d := &deadman{}
	for _, alarm := range deadmanAlarms {
		event := struct {
			value       uint64
			signal, how int32
			_           [48]byte
		}{signal: int32(alarm.signal)}
		var id int32
		if _, _, errno := unix.Syscall(unix.SYS_TIMER_CREATE, unix.CLOCK_MONOTONIC, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&id))); errno != 0 {
			d.close()
			return nil, fmt.Errorf("make a timer: %w", errno)
		}
		d.timers = append(d.timers, id)
	}
	d.feed()
	return d, nil
}

func (d *deadman) feed() {
	if time.Since(d.fed) < feedEvery {
		return
	}
	d.fed = time.Now()
	for i, id := range d.timers {
		when := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(deadmanAlarms[i].after))}
		_, _, _ = unix.Syscall6(unix.SYS_TIMER_SETTIME, uintptr(id), 0, uintptr(unsafe.Pointer(&when)), 0, 0, 0) // of a timer that exists
	}
}

func (d *deadman) close() {
	for _, id := range d.timers {
		_, _, _ = unix.Syscall(unix.SYS_TIMER_DELETE, uintptr(id), 0, 0)
	}
}
