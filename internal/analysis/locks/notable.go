package locks

import (
	"cmp"
	"slices"

	"github.com/qtrace/qtrace/internal/analysis/walk"
	"github.com/qtrace/qtrace/internal/engine"
)

// Notable returns, for heavyweight and row locks, the limit requests that matter most, in the
// order of their starts: the longest waited for, then those that failed, then the longest held.
func Notable(src walk.Source, limit int) (map[engine.LockKind][]Record, error) {
	kept := map[engine.LockKind][]Record{}
	trim := func(list []Record) []Record {
		slices.SortStableFunc(list, func(a, b Record) int {
			return cmp.Or(cmp.Compare(b.Waited, a.Waited), cmp.Compare(b.urgency(), a.urgency()), cmp.Compare(b.Held.Value, a.Held.Value))
		})
		return list[:min(len(list), limit)]
	}
	err := Each(src, func(r *Record) bool {
		if r.Kind != engine.Lightweight {
			if kept[r.Kind] = append(kept[r.Kind], *r); len(kept[r.Kind])/2 > limit {
				kept[r.Kind] = trim(kept[r.Kind])
			}
		}
		return true
	})
	for kind, list := range kept {
		kept[kind] = trim(list)
		slices.SortStableFunc(kept[kind], func(a, b Record) int { return cmp.Compare(a.Start, b.Start) })
	}
	return kept, err
}

func (r *Record) urgency() int {
	switch {
	case !r.Outcome.Granted():
		return 2
	case r.Outcome == engine.HeldBefore:
		return 1
	}
	return 0
}
