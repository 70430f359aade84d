package trace

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"sort"
	"time"
)

// ErrNoCall is wrapped by the error for an id or a moment that has no call.
var ErrNoCall = errors.New("no such call")

// Filter selects the calls that meet all of its conditions. The zero Filter selects every call.
type Filter struct {
	Functions []FunctionID // any of these; empty is all
	Threads   []ThreadID   // any of these; empty is all
	// From and To select the calls that start or are running in the time from
	// From up to, but not including, To. A zero To is the end of the trace.
	From, To time.Duration
	// Value selects the calls that have it as an integer argument, a stack
	// argument, an Integer value or the result.
	Value *uint64
}

// Calls yields the selected calls thread by thread, in the order in which they
// started. The *Call is reused, but a copy of the Call stays valid; the Data of
// its values must not be changed. An error ends the sequence.
func (r *Reader) Calls(filter Filter) iter.Seq2[*Call, error] {
	return func(yield func(*Call, error) bool) {
		s := search{Filter: filter, cursor: r.takeCursor()}
		defer s.release()
		if len(filter.Functions) > 0 {
			s.wanted = make([]bool, len(r.functions))
			for _, f := range filter.Functions {
				if uint64(f) < uint64(len(s.wanted)) {
					s.wanted[f] = true
				}
			}
		}
		for thread, line := range r.timelines {
			if len(filter.Threads) > 0 && !slices.Contains(filter.Threads, ThreadID(thread)) {
				continue
			}
			for _, c := range line {
				if !s.yieldChunk(c, yield) {
					return
				}
			}
		}
	}
}

// search is one pass of a filter over a trace.
type search struct {
	Filter
	*cursor
	wanted  []bool // by function; nil for all
	summary summary
	call    Call
}

func (s *search) yieldChunk(c *indexedChunk, yield func(*Call, error) bool) bool {
	worthLoading, err := s.mayMatch(c)
	if err == nil && worthLoading {
		err = s.load(c)
	}
	if err != nil {
		yield(nil, err)
		return false
	}
	if !worthLoading {
		return true
	}
	for i := range s.calls {
		call := &s.calls[i]
		if s.wanted != nil && !s.wanted[s.functionID(call)] ||
			!overlaps(s.stamps[call.enter].time(), s.endStamp(call).time(), s.From, s.To) {
			continue
		}
		s.fill(i, &s.call)
		if (s.Value == nil || s.call.holds(*s.Value, s.function(call))) && !yield(&s.call, nil) {
			return false
		}
	}
	return true
}

// mayMatch consults the indexes, cheapest first, to spare decoding the chunk.
func (s *search) mayMatch(c *indexedChunk) (bool, error) {
	r := s.reader
	if c.calls == 0 || s.To != 0 && c.from >= s.To || r.latestEnd(c, s.From) < s.From {
		return false, nil
	}
	if s.wanted != nil {
		if err := r.summarize(c, &s.summary, math.MaxInt32-1); err != nil {
			return false, err
		}
		if !slices.ContainsFunc(s.summary.functions, func(f FunctionID) bool { return s.wanted[f] }) {
			return false, nil
		}
	}
	if s.Value == nil {
		return true, nil
	}
	h, err := r.readHead(c)
	if err != nil {
		return false, err
	}
	// The chunk's filter cannot know how the calls that it leaves open will end.
	found := h.filter.mayHold(*s.Value)
	if !found {
		err = r.eachEnding(c, c.position+1, c.closeDepth, c.leastDepth, func(_ int, end *ending) bool {
			found = end.flags == 0 && end.result == *s.Value || len(end.values) > 0
			return !found
		})
	}
	return found, err
}

// latestEnd returns a time by which all calls that start in c have ended, but
// looks no further once it has passed horizon.
func (r *Reader) latestEnd(c *indexedChunk, horizon time.Duration) time.Duration {
	end := c.to
	if c.closeDepth > c.leastDepth {
		for _, next := range r.timelines[c.thread][c.position+1:] {
			if end = next.to; end >= horizon || next.leastDepth <= c.leastDepth {
				break
			}
		}
	}
	return end
}

func (c *Call) holds(value uint64, f *Function) bool {
	for i, arg := range &c.Args {
		if arg == value && c.HasArgs.Has(i) {
			return true
		}
	}
	for _, v := range c.Values {
		for n := range v.numbers(f) {
			if n == value {
				return true
			}
		}
	}
	return c.Result == value && c.Returned()
}

// Call returns the call with an id.
func (r *Reader) Call(id CallID) (Call, error) {
	k := r.takeCursor()
	defer k.release()
	return k.find(id)
}

func (k *cursor) find(id CallID) (Call, error) {
	line, sequence := k.reader.timeline(ThreadID(id>>sequenceBits)), uint64(id)&(1<<sequenceBits-1)
	at := sort.Search(len(line), func(i int) bool { return line[i].firstCall+uint64(line[i].calls) > sequence })
	if at == len(line) || sequence == 0 {
		return Call{}, fmt.Errorf("%w: the trace has none with id %d", ErrNoCall, id)
	}
	if err := k.load(line[at]); err != nil {
		return Call{}, err
	}
	var call Call
	k.fill(int(sequence-line[at].firstCall), &call)
	call.Values = slices.Clone(call.Values)
	for i := range call.Values {
		call.Values[i].Data = bytes.Clone(call.Values[i].Data)
	}
	return call, nil
}

// CallAt returns the innermost call that was running on a thread at time t:
// the deepest with Start <= t < End.
func (r *Reader) CallAt(thread ThreadID, t time.Duration) (Call, error) {
	k := r.takeCursor()
	defer k.release()
	sequence, err := k.running(r.timeline(thread), t)
	if err != nil {
		return Call{}, err
	}
	if sequence == 0 {
		return Call{}, fmt.Errorf("%w: none was running on thread %d at %v", ErrNoCall, thread, t)
	}
	return k.find(callID(thread, sequence))
}

// running returns the sequence number of the innermost call running at t, or 0.
func (k *cursor) running(line []*indexedChunk, t time.Duration) (uint64, error) {
	at := sort.Search(len(line), func(i int) bool { return line[i].from > t }) - 1
	if at < 0 {
		return 0, nil
	}
	c := line[at]
	if err := k.load(c); err != nil {
		return 0, err
	}
	// Of the calls that have started, those still running nest, so the last is the innermost.
	started := sort.Search(len(k.calls), func(i int) bool { return k.stamps[k.calls[i].enter].time() > t })
	for i := started - 1; i >= 0; i-- {
		if k.endStamp(&k.calls[i]).time() > t {
			return c.firstCall + uint64(i), nil
		}
	}
	var sequence uint64
	err := k.reader.eachEnding(c, at, c.openDepth, 0, func(depth int, end *ending) bool {
		if end.stamp.time() > t {
			sequence = k.chunk.stack[depth].sequence
		}
		return sequence == 0
	})
	return sequence, err
}
