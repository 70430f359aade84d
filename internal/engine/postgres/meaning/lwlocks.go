package meaning

import (
	"slices"
	"time"

	"github.com/qtrace/qtrace/internal/engine"
)

// maxLightweights is more than a process can hold, so it bounds only a damaged trace's.
const maxLightweights = 1024

// lightweights follows LWLocks.
type lightweights struct {
	*locker
	// held ends with the one being asked for, while asking lasts.
	held   []lightweight
	asking engine.Mark
}

type lightweight struct {
	request
	address uint64
	tranche uint16
	shared  bool
}

func (l *locker) watchLightweight() {
	w := &lightweights{locker: l}
	w.On("LWLockAcquire", w.acquire)
	for _, function := range []string{"LWLockConditionalAcquire", "LWLockAcquireOrWait"} {
		w.On(function, w.acquire)
		w.OnEnd(function, func(c *engine.Call) {
			if w.Inside(w.asking) && len(w.held) > 0 && c.Returned() && uint8(c.Result) == 0 {
				w.end(len(w.held)-1, engine.Refused, 0)
			}
		})
	}
	w.onBlocked(func(c *engine.Call, event uint32) {
		if event&waitTypeMask == lwLockWait && w.Inside(w.asking) && len(w.held) > 0 {
			w.held[len(w.held)-1].waited += c.End - c.Start
		}
	})
	// Either of the last two may have the first inlined. If not, that finds nothing held.
	w.On("LWLockRelease", w.release)
	w.On("LWLockReleaseClearVar", w.release)
	w.On("LWLockReleaseAll", func(c *engine.Call) { w.endAll(engine.Released, c.Start) })
	w.Finally(func() { w.endAll(engine.StillHeld, 0) })
}

func (w *lightweights) acquire(c *engine.Call) {
	tranche, ok := c.Uint("tranche")
	address, hasAddress := c.Arg(0)
	if !ok || !hasAddress {
		return
	}
	if len(w.held) == maxLightweights {
		w.end(0, engine.Untracked, 0)
	}
	lock := lightweight{request{id: w.facts.Locks.Requested(), granted: c.End}, address, uint16(tranche), flagArg(c, 1)}
	if !c.Returned() {
		lock.granted = never
	}
	w.held, w.asking = append(w.held, lock), w.Mark()
}

// never is when a request is granted that outlasts the recording. No error can end one.
const never = -1

func (w *lightweights) release(c *engine.Call) {
	address, _ := c.Arg(0)
	for i := len(w.held) - 1; i >= 0; i-- {
		if w.held[i].address == address {
			w.end(i, engine.Released, c.Start)
			return
		}
	}
}

func (w *lightweights) endAll(outcome engine.LockOutcome, at time.Duration) {
	for len(w.held) > 0 {
		w.end(0, outcome, at)
	}
}

func (w *lightweights) end(i int, outcome engine.LockOutcome, at time.Duration) {
	lock := &w.held[i]
	if lock.granted == never {
		outcome, lock.granted = engine.Waiting, 0
	}
	w.lock.Kind, w.lock.Mode = engine.Lightweight, "LW_EXCLUSIVE"
	if lock.shared {
		w.lock.Mode = "LW_SHARED"
	}
	w.lock.Resource = engine.Resource{Detail: w.names.event(lwLockWait | uint32(lock.tranche)).Name}
	w.settle(&lock.request, outcome, at)
	w.held = slices.Delete(w.held, i, i+1)
}
