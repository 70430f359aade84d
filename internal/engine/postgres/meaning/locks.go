package meaning

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/trace"
)

// request is what every kind of lock keeps from the asking to the settling.
type request struct {
	id              engine.LockRequest
	granted, waited time.Duration
	again           uint64
}

// locker is what the kinds of lock share.
type locker struct {
	*resources
	// sqlState is that of the last error raised.
	sqlState uint32
	lock     engine.Lock
}

func (t *thread) watchLocks() {
	if t.facts.Locks == nil {
		return
	}
	l := &locker{resources: t.newResources()}
	t.On("errcode", func(c *engine.Call) {
		code, _ := c.Arg(0)
		l.sqlState = uint32(code)
	})
	l.watchHeavyweight()
	l.watchRows()
	l.watchLightweight()
}

// settle completes l.lock, whose kind, resource and mode are set.
func (l *locker) settle(r *request, outcome engine.LockOutcome, at time.Duration) {
	l.lock.Outcome, l.lock.GrantedAt, l.lock.ReleasedAt = outcome, r.granted, at
	l.lock.Waited, l.lock.Again = r.waited, r.again
	l.facts.Locks.Settled(r.id, &l.lock)
}

// failure says why a request's call did not return.
func (l *locker) failure(c *engine.Call, waited time.Duration) engine.LockOutcome {
	switch {
	case c.Flags&trace.Unfinished != 0:
		return engine.Waiting
	case l.sqlState == packSQLState("40P01"):
		return engine.Deadlocked
	case l.sqlState != packSQLState("55P03"):
		return engine.Aborted
	case waited == 0:
		return engine.Refused
	}
	return engine.TimedOut
}

func packSQLState(code string) (packed uint32) {
	for i := range len(code) {
		packed |= uint32(code[i]-'0') & 0x3f << (6 * i)
	}
	return packed
}

// onLockAcquire shows h each request once, whether or not one function was inlined into the other.
func (t *thread) onLockAcquire(on func(string, engine.Handler), h engine.Handler) {
	on("LockAcquire", h)
	on("LockAcquireExtended", func(c *engine.Call) {
		if t.Caller(1) != "LockAcquire" {
			h(c)
		}
	})
}

// heavyweights follows the lock manager, fast path or not.
type heavyweights struct {
	*locker
	held   map[lockKey]*heavyweight
	serial uint64
	// waiting has the time waited by each request in progress.
	waiting []time.Duration
}

type heavyweight struct {
	request
	lockKey
	serial uint64
	// session counts the holds that outlast a transaction.
	session int
	before  bool
}

// The first results of LockAcquire. The rest say that the lock was held already.
const lockNotAvailable, lockAcquired = 0, 1

const virtualXIDTag = 6

func (l *locker) watchHeavyweight() {
	h := &heavyweights{locker: l, held: map[lockKey]*heavyweight{}}
	h.onLockAcquire(h.On, func(*engine.Call) { h.waiting, h.sqlState = append(h.waiting, 0), 0 })
	h.onLockAcquire(h.OnEnd, h.acquired)
	h.onBlocked(func(c *engine.Call, event uint32) {
		if event&waitTypeMask == lockWait && len(h.waiting) > 0 {
			h.waiting[len(h.waiting)-1] += c.End - c.Start
		}
	})
	h.On("VirtualXactLockTableInsert", func(c *engine.Call) {
		if id, ok := c.Arg(0); ok {
			tag := lockTag{field1: uint32(id), field2: uint32(id >> 32), kind: virtualXIDTag, method: defaultLockMethod}
			h.hold(lockKey{tag, exclusiveLock}, request{granted: c.End})
		}
	})
	h.watchReleases()
	h.Finally(func() { h.endAll(engine.StillHeld, 0, func(*heavyweight) bool { return true }) })
}

func (h *heavyweights) acquired(c *engine.Call) {
	r := request{waited: h.waiting[len(h.waiting)-1]}
	h.waiting = h.waiting[:len(h.waiting)-1]
	key, ok := h.lockKey(c)
	if !ok {
		return
	}
	lock := h.held[key]
	switch result := uint32(c.Result); {
	case !c.Returned():
		h.end(h.hold(key, r), h.failure(c, r.waited), 0)
		return
	case result == lockNotAvailable:
		h.end(h.hold(key, r), engine.Refused, 0)
		return
	case result == lockAcquired:
		r.granted = c.End
		lock = h.hold(key, r)
	case lock == nil:
		lock = h.hold(key, r)
		lock.before = true
	default:
		lock.again++
	}
	if flagArg(c, 2) {
		lock.session++
	}
}

func flagArg(c *engine.Call, i int) bool {
	value, ok := c.Arg(i)
	return ok && uint8(value) != 0
}

func (h *heavyweights) hold(key lockKey, r request) *heavyweight {
	if missed := h.held[key]; missed != nil {
		h.end(missed, engine.Untracked, 0)
	}
	r.id = h.facts.Locks.Requested()
	h.serial++
	lock := &heavyweight{request: r, lockKey: key, serial: h.serial}
	h.held[key] = lock
	return lock
}

func (h *heavyweights) watchReleases() {
	// Holds are counted by resource owner, in code that no call shows. But only the
	// release of the last goes to shared memory, for which it takes an LWLock.
	var (
		releasing *heavyweight
		release   engine.Mark
	)
	h.On("LockRelease", func(c *engine.Call) {
		key, _ := h.lockKey(c)
		releasing, release = h.held[key], h.Mark()
		if releasing != nil && flagArg(c, 2) {
			releasing.session = max(releasing.session-1, 0)
		}
	})
	h.On("LWLockAcquire", func(c *engine.Call) {
		if releasing != nil && h.Inside(release) {
			h.end(releasing, engine.Released, c.End)
		}
		releasing = nil
	})
	h.On("LockReleaseSession", func(c *engine.Call) {
		method, _ := c.Arg(0)
		for _, lock := range h.held {
			if lock.tag.method == uint8(method) {
				lock.session = 0
			}
		}
	})
	h.On("LockReleaseAll", func(c *engine.Call) {
		method, _ := c.Arg(0)
		h.endAll(engine.Released, c.Start, func(lock *heavyweight) bool {
			return lock.tag.method == uint8(method) && (lock.session == 0 || flagArg(c, 1))
		})
	})
	// A prepared transaction takes the locks with it.
	h.On("PostPrepare_Locks", func(*engine.Call) {
		h.endAll(engine.Untracked, 0, func(lock *heavyweight) bool { return lock.session == 0 && lock.tag.kind != virtualXIDTag })
	})
}

func (h *heavyweights) endAll(outcome engine.LockOutcome, at time.Duration, ends func(*heavyweight) bool) {
	for _, lock := range slices.SortedFunc(maps.Values(h.held), func(a, b *heavyweight) int { return cmp.Compare(a.serial, b.serial) }) {
		if ends(lock) {
			h.end(lock, outcome, at)
		}
	}
}

func (h *heavyweights) end(lock *heavyweight, outcome engine.LockOutcome, at time.Duration) {
	delete(h.held, lock.lockKey)
	if lock.before {
		outcome = engine.HeldBefore
	}
	h.lock.Kind, h.lock.Resource, h.lock.Mode = engine.Heavyweight, h.ofTag(lock.tag), lockModes[lock.mode]
	h.settle(&lock.request, outcome, at)
}
