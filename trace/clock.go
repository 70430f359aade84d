package trace

import (
	"math/bits"
	"time"
)

// stamp is an event's time, with a mark when it was not read from the clock.
type stamp uint64

const estimate stamp = 1 << 63

func (s stamp) time() time.Duration { return time.Duration(s &^ estimate) }
func (s stamp) estimated() bool     { return s&estimate != 0 }

// scale returns whole*part/of, rounded down and without overflow, for part <= of.
func scale(whole, part, of uint64) uint64 {
	high, low := bits.Mul64(whole, part)
	quotient, _ := bits.Div64(high, low, of)
	return quotient
}

// placeEvents gives each of a chunk's events its time, in the storage of stamps.
// The package comment has the rules.
func placeEvents(c *chunk, stamps []stamp) []stamp {
	stamps = resize(stamps, len(c.events))
	before, beforeAt := stamp(c.from), c.startInstructions
	if !c.fromMeasured {
		before |= estimate
	}
	start := 0
	for n, r := range c.readings {
		after, afterAt := stamp(r.time), c.events[r.event].instructions
		events, placed := c.events[start:r.event], stamps[start:r.event]
		elapsed := uint64(r.time - before.time())
		for i := range events {
			switch at := events[i].instructions; {
			case at == beforeAt && !before.estimated():
				placed[i] = before
			case at == afterAt:
				placed[i] = after
			default:
				placed[i] = (before + stamp(scale(elapsed, at-beforeAt, afterAt-beforeAt))) | estimate
			}
		}
		if beforeAt == afterAt {
			if i := c.libraryCallTimedBy(n); i >= 0 {
				for ; i < r.event; i++ {
					stamps[i] = after
				}
			}
		}
		stamps[r.event] = after
		before, beforeAt, start = after, afterAt, r.event+1
	}
	for i := start; i < len(c.events); i++ {
		stamps[i] = before
		if c.events[i].instructions != beforeAt {
			stamps[i] |= estimate
		}
	}
	return stamps
}

// libraryCallTimedBy returns the index of the external enter that reading n was
// taken for, or -1. With no instructions between two readings, order alone must
// tell "enter, clock, clock, return" from "clock, enter, clock, return".
func (c *chunk) libraryCallTimedBy(n int) int {
	enter := c.externalEnterBefore(c.readings[n].event)
	if enter < 0 {
		return -1
	}
	if i := c.stepBefore(enter); i >= 0 && c.events[i].entersOrEnds() {
		return enter // the reading before belongs to another event
	}
	if n+1 < len(c.readings) && c.stepBefore(c.readings[n+1].event) == c.readings[n].event {
		return enter // the next event has a reading of its own
	}
	return -1
}

// externalEnterBefore returns stepBefore(i) if that enters an external call, or -1.
func (c *chunk) externalEnterBefore(i int) int {
	if i = c.stepBefore(i); i >= 0 && c.events[i].op == opEnter && c.events[i].flags&External != 0 {
		return i
	}
	return -1
}

// stepBefore returns the index of the last enter, end or reading before event i, or -1.
func (c *chunk) stepBefore(i int) int {
	for i--; i >= 0; i-- {
		if e := &c.events[i]; e.entersOrEnds() || e.isReading() {
			break
		}
	}
	return i
}
