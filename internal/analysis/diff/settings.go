package diff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/trace"
)

// Setting is one that differs. Its value is unknown in a trace that does not have it.
type Setting struct {
	Name   string
	Values Pair[engine.Optional[string]]
}

// settings are a trace's: those that the user gave, and those that the server reported.
type settings struct{ given, server map[string]string }

func readSettings(r *trace.Reader) (settings, error) {
	s := settings{given: map[string]string{}}
	given := r.Context().Settings
	for _, name := range slices.Sorted(maps.Keys(given)) {
		s.given[strings.ToLower(name)] = given[name]
	}
	data, err := r.Attachment(engine.SettingsAttachment)
	if err == nil && data != nil && json.Unmarshal(data, &s.server) != nil {
		err = fmt.Errorf("a trace's %q attachment is not an object of texts; record it again", engine.SettingsAttachment)
	}
	return s, err
}

// value prefers the server's spelling, in which 1024kB and 1MB are the same.
func (s settings) value(name string) engine.Optional[string] {
	if value, reported := s.server[name]; reported {
		return engine.Known(value)
	}
	value, given := s.given[name]
	return engine.Optional[string]{Value: value, Known: given}
}

// compareSettings leaves out a setting that only one server has, unless the user gave it.
func compareSettings(a, b *trace.Reader) ([]Setting, error) {
	x, errA := readSettings(a)
	y, errB := readSettings(b)
	names := slices.AppendSeq(slices.Collect(maps.Keys(x.given)), maps.Keys(y.given))
	for name := range x.server {
		if _, both := y.server[name]; both {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	var changed []Setting
	for _, name := range slices.Compact(names) {
		if before, after := x.value(name), y.value(name); before != after {
			changed = append(changed, Setting{name, Pair[engine.Optional[string]]{before, after}})
		}
	}
	return changed, cmp.Or(errA, errB)
}
