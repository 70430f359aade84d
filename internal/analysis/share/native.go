package share

import (
	"math"
	"time"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/trace"
)

// kind says how a node's own time is estimated.
type kind uint8

const (
	counted  kind = iota // recorded code, by its instructions
	timed                // a library that computes, by the clock less our overhead
	blocking             // a library call that may wait, by the clock
	sleeping             // a wait that takes as long in any run
	idle                 // a wait that is no work
	excluded             // instrumentation
)

// estimate fills in Self and Rate.
func (e *Estimate) estimate(r *trace.Reader) error {
	instructions, times := e.Tree.Self()
	kinds := e.kinds()
	if err := e.removePauses(r, kinds, times); err != nil {
		return err
	}
	e.CallOverhead = e.callOverhead(kinds, times)
	e.Self = make([]time.Duration, len(e.Tree))
	// A callback crosses between a library and recorded code just as a call does.
	crossings := make([]uint64, len(e.Tree))
	for i, n := range e.Tree {
		if crossings[i] += n.Calls; n.Parent >= 0 {
			crossings[n.Parent] += n.Calls
		}
	}
	var sum amounts
	for i, n := range e.Tree {
		switch kinds[i] {
		case counted:
			sum.instructions += instructions[i]
		case timed, blocking, sleeping:
			e.Self[i] = lessOverhead(times[i], crossings[i], e.CallOverhead)
			sum.times[kinds[i]] += e.Self[i]
		}
		sum.parallel = sum.parallel || n.Worker
	}
	e.NsPerInstruction = defaultRate
	libraries := 1.0
	if native := r.Context().Native; native != nil && r.Context().Error == "" && r.Cut() == "" && !sum.parallel {
		libraries = sum.fitLibraries(*native)
		e.calibrate(*native, sum)
	}
	fraction := 0.5 // carried on, so that many tiny nodes still add up
	for i := range e.Tree {
		if kinds[i] == timed {
			e.Self[i] = time.Duration(libraries * float64(e.Self[i]))
		}
		if kinds[i] == counted {
			var whole float64
			whole, fraction = math.Modf(float64(instructions[i])*e.NsPerInstruction + fraction)
			e.Self[i] = time.Duration(whole)
		}
	}
	return nil
}

func (e *Estimate) kinds() []kind {
	own, idles := make([]kind, len(e.Catalog.Functions)), make([]bool, len(e.Catalog.Functions))
	for i := range own {
		switch f := &e.Catalog.Functions[i]; {
		case f.Excluded:
			own[i] = excluded
		case !f.Library:
			idles[i] = e.classification.Idle.Match(f.SourceName())
		case e.classification.Blocking.Match(f.Name):
			own[i] = blocking
		default:
			own[i] = timed
		}
	}
	kinds, underIdle := make([]kind, len(e.Tree)), make([]bool, len(e.Tree))
	for i, n := range e.Tree {
		kinds[i], underIdle[i] = own[e.ID(i)], idles[e.ID(i)] || n.Parent >= 0 && underIdle[n.Parent]
		switch {
		case n.Parent >= 0 && kinds[n.Parent] == excluded:
			kinds[i] = excluded
		case kinds[i] == blocking && underIdle[i]:
			kinds[i] = idle
		}
	}
	for _, wait := range e.Waits.Totals {
		if wait.Node < 0 || wait.Node >= len(kinds) || kinds[wait.Node] != timed && kinds[wait.Node] != blocking {
			continue
		}
		switch wait.Class {
		case engine.OnWorkers:
			kinds[wait.Node] = idle
		case engine.Sleeping:
			kinds[wait.Node] = sleeping
		default:
			kinds[wait.Node] = blocking
		}
	}
	return kinds
}

// What the clock shows for a library call that does nothing, where no trace says better.
const (
	defaultOverhead = 20 * time.Nanosecond
	mostOverhead    = 60 * time.Nanosecond
)

// callOverhead measures what recording adds to the time of a library call. The
// cheapest calls that were made often, such as strlen's, are nearly all overhead.
func (e *Estimate) callOverhead(kinds []kind, times []time.Duration) time.Duration {
	const often, cheapestCall = 200, 2 * time.Nanosecond
	least := mostOverhead
	for i, n := range e.Tree {
		if kinds[i] == timed && n.Calls >= often {
			least = min(least, times[i]/time.Duration(min(n.Calls, 1<<62)))
		}
	}
	if least == mostOverhead {
		return defaultOverhead
	}
	return max(least-cheapestCall, 0)
}

// lessOverhead takes our overhead from the time of some library calls. The overhead
// itself varies from place to place, so a rest that is smaller still counts for less.
func lessOverhead(measured time.Duration, calls uint64, overhead time.Duration) time.Duration {
	ours := float64(calls) * float64(overhead)
	rest := max(float64(measured)-ours, 0)
	if rest < ours {
		rest *= (1 + rest/ours) / 2
	}
	// Unrecorded, the processor overlaps a short call with its caller's work and has
	// its caches to itself. perf finds ICU's comparisons this much quicker.
	const short, quicker = time.Microsecond, 0.8
	if rest < float64(calls)*float64(short) {
		rest *= quicker
	}
	return time.Duration(rest)
}
