package trace

import (
	"errors"
	"fmt"
	"sync"
)

// salvage opens a file that has no trailer, by reading from its start for as
// long as its sections are whole.
func (r *Reader) salvage() error {
	var info []byte // of a head whose body is still to come
	var headOffset int64
	var malformed error
	err := r.source.scan(func(s section) error {
		switch s.kind {
		case headSection:
			d := decoder{rest: s.payload}
			info, headOffset = append([]byte{}, d.bytes()...), s.offset
		case bodySection:
			d := decoder{rest: info}
			if r.indexChunk(headOffset, &d); d.bad {
				malformed = s.malformed()
			}
			info = nil
		case attachmentSection:
			r.directory = append(r.directory, s.location)
		case indexSection: // the heads say the same
		default:
			if read := r.recordReader(s.kind); read != nil {
				malformed = s.records(read)
			}
		}
		return malformed
	})
	if malformed != nil || err != nil && !errors.Is(err, errDamaged) {
		return err
	}

	r.fileCut = true
	r.losses.counts[lossFileCut] = 1
	reason := fmt.Sprintf("the file is cut off after %d calls", r.Totals().Calls)
	if r.losses.cut != "" {
		reason = r.losses.cut + "; " + reason
	}
	r.losses.cut = reason

	rebuild := sync.OnceValues(r.rebuild)
	r.tree = func() ([]Node, error) {
		built, err := rebuild()
		return built.nodes, err
	}
	r.summaries = func() ([][]byte, error) {
		built, err := rebuild()
		return built.summaries, err
	}
	return nil
}

// rebuilt is what the writer would have saved, had it been closed after the last whole chunk.
type rebuilt struct {
	nodes     []Node
	summaries [][]byte
}

func (r *Reader) rebuild() (rebuilt, error) {
	var tree aggregate
	var summaries [][]byte
	var g digest
	k := cursor{reader: r}
	for _, c := range r.chunks {
		if err := k.decode(c); err != nil {
			return rebuilt{}, err
		}
		var record encoder
		g.take(&k.chunk, &k.layout)
		tree.add(c.thread, &k.paths, &g, &record)
		summaries = append(summaries, record)
		if c.position < len(r.timelines[c.thread])-1 {
			continue
		}
		running := int32(c.openDepth)
		if n := len(k.paths.after); n > 0 {
			running = k.paths.after[n-1]
		}
		for ; running != 0; running = k.paths.list[running].parent {
			unfinished := &tree.nodes[tree.nodeOf[running]]
			unfinished.Time += c.to
			unfinished.Instructions += c.endInstructions
		}
	}
	return rebuilt{tree.nodes, summaries}, nil
}
