package locks

import (
	"slices"
	"testing"
)

func TestShortlistIsBoundedAndPutsUrgentValuesFirst(t *testing.T) {
	var s shortlist[int]
	for i := range 10 * MaxIdentified {
		s.add(i/2, false)
	}
	s.add(-1, true)
	s.add(1, true)
	s.add(1, true)
	list := s.list()
	if len(list) != MaxIdentified || !slices.Equal(list[:4], []int{-1, 1, 0, 2}) || len(s.isUrgent) > 2*MaxIdentified {
		t.Errorf("%d values of %d remembered, starting %v", len(list), len(s.isUrgent), list[:4])
	}
}
