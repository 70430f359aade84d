package share

import "time"

// Rate says how a recording's clocks were turned into native time.
type Rate struct {
	NsPerInstruction float64
	// Calibrated says that it rests mainly on the statement's own native run.
	Calibrated bool
	// CallOverhead was taken from the time of each library call.
	CallOverhead time.Duration
}

// Nanoseconds for an instruction of a database server.
const (
	defaultRate         = 0.14
	leastRate, mostRate = 0.07, 0.45
	// Beyond this factor outside those, the native run did other work or waited differently.
	unsound = 2
)

// amounts are what a recording did, without idle waits and instrumentation.
type amounts struct {
	instructions uint64
	times        [sleeping + 1]time.Duration // by kind
	parallel     bool
}

// calibrate gives the instructions what libraries and waits leave of the native
// time. It leans on that as far as it is large against what may have differed
// between the runs.
func (r *Rate) calibrate(native *time.Duration, a amounts) {
	if native == nil || a.instructions == 0 || a.parallel {
		return
	}
	instructions := float64(a.instructions)
	measured := float64(*native-a.times[timed]-a.times[blocking]-a.times[sleeping]) / instructions
	if measured < leastRate/unsound || measured > mostRate*unsound {
		return
	}
	// A first run fills caches, libraries run slower beside the recorder, and
	// reads or locks may have cost the other run nothing.
	const firstRun = 2 * time.Millisecond
	doubt := float64(firstRun+a.times[timed]/2+2*a.times[blocking]+a.times[sleeping]/100) / (instructions * defaultRate)
	weight := 1 / (1 + doubt*doubt)
	r.NsPerInstruction = weight*min(max(measured, leastRate), mostRate) + (1-weight)*defaultRate
	r.Calibrated = weight > 0.5
}
