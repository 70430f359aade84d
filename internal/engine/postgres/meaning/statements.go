package meaning

import (
	"strings"
	"sync"

	"github.com/qtrace/qtrace/internal/engine"
)

// source is where a statement is in its batch, of which only the start is read from memory.
type source struct {
	batch     string
	truncated bool
	// start is negative if unknown. A length of zero reaches to the end of the batch.
	start, length int
}

func sourceOf(c *engine.Call) source {
	read := c.Value("statement")
	if read == nil {
		return source{}
	}
	location, _ := c.Uint("location")
	length, _ := c.Uint("length")
	return source{string(read.Data), read.Truncated, int(int32(location)), int(int32(length))}
}

func (w *planWatcher) watchStatements() {
	w.sent = sync.OnceValue(func() string { return w.encoding.encode(w.reader.Context().Statement) })
	w.On("ProcessUtility", func(c *engine.Call) { w.commands = append(w.commands, sourceOf(c)) })
	w.OnEnd("ProcessUtility", func(*engine.Call) { w.commands = w.commands[:len(w.commands)-1] })
	w.On("ExecutorStart", func(c *engine.Call) {
		w.facts.Plan.BeginStatement(c.Args[0], w.statementText(sourceOf(c)))
		w.builds = append(w.builds, &build{handle: c.Args[0]})
	})
	w.OnEnd("ExecutorStart", w.endBuild)
	for _, name := range []string{"ExecutorRun", "ExecutorFinish", "ExecutorRewind", "ExecutorEnd"} {
		w.On(name, func(c *engine.Call) { w.facts.Plan.InStatement(c.Args[0]) })
	}
	w.OnEnd("ExecutorEnd", func(c *engine.Call) { w.facts.Plan.EndStatement(c.Args[0]) })
}

// statementText cuts a statement out of its batch.
func (w *planWatcher) statementText(s source) string {
	// The query in EXPLAIN, DECLARE, CREATE TABLE AS or REFRESH has no place of its own, but its command has.
	unplaced := s.start < 0 || s.start == 0 && s.length == 0
	if n := len(w.commands); n > 0 && unplaced && s.batch == w.commands[n-1].batch {
		s = w.commands[n-1]
	}
	text, whole := s.batch, !s.truncated
	// The trace has all of the batch that the client sent.
	if !whole && strings.HasPrefix(w.sent(), text) {
		text, whole = w.sent(), true
	}
	if s.start > 0 {
		text = text[min(s.start, len(text)):]
	}
	if s.start >= 0 && s.length > 0 && s.length <= len(text) {
		text, whole = text[:s.length], true
	}
	if text = strings.ToValidUTF8(w.encoding.decode(text), "\uFFFD"); !whole {
		text = strings.TrimSuffix(text, "\uFFFD") + "…" // the cut may be within a character
	}
	return strings.TrimSpace(text)
}
