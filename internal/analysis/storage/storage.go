// Package storage says which pages, rows and temporary files the calls worked on.
package storage

import (
	"github.com/qtrace/qtrace/internal/analysis/walk"
	"github.com/qtrace/qtrace/internal/engine"
)

// Record is one thing that a call did.
type Record struct {
	walk.Origin
	engine.Access
}

// Each visits the records of a trace, thread by thread, until visit returns false. The *Record is reused.
func Each(src walk.Source, visit func(*Record) bool) error {
	return src.Walk(func(w *walk.Walk) walk.Facts { return walk.Facts{Storage: Stream(w, visit)} })
}

// Stream is Each for a walk that takes other facts too.
func Stream(w *walk.Walk, visit func(*Record) bool) engine.StorageFacts {
	return &stream{charger: charger{walk: w}, visit: visit}
}

type stream struct {
	withoutNames
	charger
	visit   func(*Record) bool
	record  Record
	stopped bool
}

func (s *stream) Accessed(a *engine.Access) {
	if s.stopped {
		return
	}
	s.record = Record{s.walk.Origin(), *a}
	if node := s.charged(); node >= 0 {
		s.record.Operator = s.walk.Tree()[node].Operator
	}
	if s.stopped = !s.visit(&s.record); s.stopped {
		s.walk.Stop()
	}
}

type withoutNames struct{}

func (withoutNames) Buffered(int32, engine.Page)     {}
func (withoutNames) Opened(uint64, *engine.Relation) {}

// Names takes a walk's storage facts, and says what values stand for at the call
// being handled. A buffer that a call returns is known by the call's end.
type Names struct {
	Buffers   map[int32]engine.Page
	Relations map[uint64]*engine.Relation
}

// NewNames returns names that know nothing yet.
func NewNames() *Names {
	return &Names{Buffers: map[int32]engine.Page{}, Relations: map[uint64]*engine.Relation{}}
}

// Accessed implements engine.StorageFacts.
func (*Names) Accessed(*engine.Access) {}

// Aside implements engine.StorageFacts.
func (*Names) Aside() {}

// Buffered implements engine.StorageFacts.
func (n *Names) Buffered(buffer int32, page engine.Page) { n.Buffers[buffer] = page }

// Opened implements engine.StorageFacts.
func (n *Names) Opened(address uint64, relation *engine.Relation) { n.Relations[address] = relation }
