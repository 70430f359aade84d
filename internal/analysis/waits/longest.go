package waits

import (
	"cmp"
	"slices"

	"github.com/qtrace/qtrace/internal/analysis/walk"
)

// Longest returns the limit longest waits, the longest first.
func Longest(src walk.Source, limit int) ([]Record, error) {
	var kept []Record
	trim := func() {
		slices.SortStableFunc(kept, func(a, b Record) int { return cmp.Compare(b.Duration, a.Duration) })
		kept = kept[:min(len(kept), limit)]
	}
	err := Each(src, func(r *Record) bool {
		if kept = append(kept, *r); len(kept)/2 > limit {
			trim()
		}
		return true
	})
	trim()
	return kept, err
}
