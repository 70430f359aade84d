package trace

import (
	"iter"
	"runtime"
	"sync"
	"time"
)

// maxDecoders bounds the chunks that Batches decodes ahead.
const maxDecoders = 4

// Batch is a run of one thread's calls, in the order in which they started.
type Batch struct {
	// Spans outline the calls; Call gives the rest of any one.
	Spans []Span
	// Stalls are the thread's waits for the recorder during the run, in order.
	Stalls []Stall

	cursor *cursor
	err    error
}

// Span is the outline of a call. Its fields mean what they do in a Call.
type Span struct {
	Function   FunctionID
	Depth      int32
	Start, End time.Duration
	// Instructions includes those of callees.
	Instructions uint64
}

// Stall is a time for which a thread waited for the recorder.
type Stall struct {
	Start, End time.Duration
	// Calls counts the batch's calls that started before it.
	Calls int
	// Depth counts the calls that were open during it.
	Depth int
}

// Call sets out to the whole of the call that Spans[i] outlines. It reuses the storage of out.Values.
func (b *Batch) Call(i int, out *Call) { b.cursor.fillReusing(i, out, out.Values) }

// Batches yields all of a thread's calls, several times faster than Calls does
// when few of them are wanted whole. The *Batch is reused. An error ends the sequence.
func (r *Reader) Batches(thread ThreadID) iter.Seq2[*Batch, error] {
	return func(yield func(*Batch, error) bool) {
		line := r.timeline(thread)
		ready := make([]chan *Batch, min(len(line), maxDecoders, runtime.GOMAXPROCS(0)+1))
		var decoding sync.WaitGroup
		decode := func(b *Batch, position int) {
			decoding.Go(func() {
				b.load(line[position])
				ready[position%len(ready)] <- b
			})
		}
		for i := range ready {
			b := &Batch{cursor: r.takeCursor()}
			defer b.cursor.release()
			ready[i] = make(chan *Batch, 1)
			decode(b, i)
		}
		defer decoding.Wait()
		for position := range line {
			b := <-ready[position%len(ready)]
			if b.err != nil {
				yield(nil, b.err)
				return
			}
			if !yield(b, nil) {
				return
			}
			if next := position + len(ready); next < len(line) {
				decode(b, next)
			}
		}
	}
}

func (b *Batch) load(c *indexedChunk) {
	k := b.cursor
	if b.err = k.load(c); b.err != nil {
		return
	}
	events := k.chunk.events
	b.Spans = resize(b.Spans, len(k.calls))
	for i := range k.calls {
		call, s := &k.calls[i], &b.Spans[i]
		enter := &events[call.enter]
		s.Function, s.Depth, s.Start = FunctionID(enter.operand), call.depth, k.stamps[call.enter].time()
		if call.end < 0 {
			end := &k.later[int(call.depth)-k.chunk.leastDepth]
			s.End, s.Instructions = end.stamp.time(), end.instructions-enter.instructions
		} else {
			s.End, s.Instructions = k.stamps[call.end].time(), events[call.end].instructions-enter.instructions
		}
	}

	b.Stalls = b.Stalls[:0]
	started := 0
	for event, stall := range k.chunk.stalls {
		for started < len(k.calls) && int(k.calls[started].enter) < event {
			started++
		}
		depth := 0
		for path := k.paths.after[event]; path != 0; path = k.paths.list[path].parent {
			depth++
		}
		b.Stalls = append(b.Stalls, Stall{Start: stall.from, End: stall.to, Calls: started, Depth: depth})
	}
}
