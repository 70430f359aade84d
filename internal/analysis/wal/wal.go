// Package wal says what the calls wrote to the log.
package wal

import (
	"github.com/qtrace/qtrace/internal/analysis/walk"
	"github.com/qtrace/qtrace/internal/engine"
)

// Record is a record that a call added to the log.
type Record struct {
	walk.Origin
	engine.LogRecord
}

// Flush is a call that had the log written out.
type Flush struct {
	walk.Origin
	engine.LogFlush
}

// Each visits the records of a trace, thread by thread, until visit returns false. The *Record is reused.
func Each(src walk.Source, visit func(*Record) bool) error {
	return src.Walk(func(w *walk.Walk) walk.Facts { return walk.Facts{Log: Stream(w, visit, nil)} })
}

// EachFlush is Each for flushes.
func EachFlush(src walk.Source, visit func(*Flush) bool) error {
	return src.Walk(func(w *walk.Walk) walk.Facts { return walk.Facts{Log: Stream(w, nil, visit)} })
}

// Stream is Each and EachFlush for a walk that takes other facts too. Either function may be nil.
func Stream(w *walk.Walk, visit func(*Record) bool, visitFlush func(*Flush) bool) engine.LogFacts {
	return &stream{walk: w, visit: visit, visitFlush: visitFlush}
}

type stream struct {
	walk       *walk.Walk
	visit      func(*Record) bool
	visitFlush func(*Flush) bool
	record     Record
}

func (s *stream) Logged(r *engine.LogRecord) {
	if s.record = (Record{s.walk.Origin(), *r}); s.visit != nil && !s.visit(&s.record) {
		s.stop()
	}
}

func (s *stream) Flushed(f engine.LogFlush) {
	if s.visitFlush != nil && !s.visitFlush(&Flush{s.walk.Origin(), f}) {
		s.stop()
	}
}

func (s *stream) stop() {
	s.visit, s.visitFlush = nil, nil
	s.walk.Stop()
}
