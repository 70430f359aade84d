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

// fitLibraries gives the libraries their part of the shortfall, where the native
// run was quicker than they and the instructions should be. It returns the factor.
func (a *amounts) fitLibraries(native time.Duration) float64 {
	const mostShrinking = 0.25 // beyond which the runs did different work
	room, expected := float64(native-a.times[sleeping]), float64(a.instructions)*defaultRate+float64(a.times[timed])
	if room >= expected || room <= mostShrinking*expected {
		return 1
	}
	factor := room / expected
	a.times[timed] = time.Duration(factor * float64(a.times[timed]))
	return factor
}

// calibrate gives the instructions what libraries and waits leave of the native
// time. It leans on that as far as it is large against what may have differed
// between the runs.
func (r *Rate) calibrate(native time.Duration, a amounts) {
	// A run that was cold, or met a lock, waited as the native one did not.
	if a.instructions == 0 || a.times[blocking] > native/10 {
		return
	}
	instructions := float64(a.instructions)
	measured := float64(native-a.times[timed]-a.times[blocking]-a.times[sleeping]) / instructions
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
