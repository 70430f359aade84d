package memory

import (
	"slices"

	"github.com/qtrace/qtrace/internal/analysis/walk"
)

// build is what was allocated to set an operator up, before it had an id. That can
// be most of its memory: a hash table is sized from the planner's estimate.
type build struct {
	// owner marks its records.
	owner int32
	// place tells its calls from those of a statement that it runs.
	place                  walk.Place
	records                []int32
	allocations, allocated uint64
	limit                  Limit
}

type builds struct {
	current  *build
	byObject map[uint64]*build
	unused   []*build
	count    int32
}

// at returns the build that a call in a place works for, or nil.
func (s *builds) at(place walk.Place) *build {
	if s.current != nil && s.current.place == place {
		return s.current
	}
	return nil
}

// Building implements engine.MemoryFacts.
func (c *Collector) Building(object uint64) {
	s := &c.builds
	if s.current = s.byObject[object]; s.current != nil || object == 0 {
		return
	}
	if n := len(s.unused); n > 0 {
		s.current, s.unused = s.unused[n-1], s.unused[:n-1]
	} else {
		s.count++
		s.current = &build{owner: -s.count}
	}
	if s.byObject == nil {
		s.byObject = map[uint64]*build{}
	}
	s.current.place, s.byObject[object] = c.walk.Place(), s.current
}

// Built implements engine.MemoryFacts.
func (c *Collector) Built(object uint64, matched bool) {
	s := &c.builds
	b := s.byObject[object]
	if b == nil {
		return
	}
	id := int32(b.place.Operator)
	if matched {
		id = int32(c.walk.Place().Operator)
		c.operator(id).limit.raise(b.limit)
	}
	var held uint64
	for _, i := range b.records {
		if r := c.live.at(i); r.owner == b.owner {
			r.owner = id
			held += r.size
		}
	}
	c.operator(id).take(c.clock.step, held, b.allocated, b.allocations)
	if s.current == b {
		s.current = nil
	}
	delete(s.byObject, object)
	*b = build{owner: b.owner, records: b.records[:0]}
	s.unused = append(s.unused, b)
}

// Limited implements engine.MemoryFacts.
func (c *Collector) Limited(name string, bytes uint64) {
	place := c.walk.Place()
	if b := c.builds.at(place); b != nil {
		b.limit.raise(Limit{name, bytes})
	} else if place.Operator != 0 {
		c.operator(int32(place.Operator)).limit.raise(Limit{name, bytes})
	}
}

// raise keeps the highest limit that applied, as the peak is the highest use.
func (l *Limit) raise(to Limit) {
	if to.Bytes > l.Bytes {
		*l = to
	}
}

// Setting implements engine.MemoryFacts.
func (c *Collector) Setting(name string, bytes uint64) {
	limits := c.summary.Limits
	i := slices.IndexFunc(limits, func(l Limit) bool { return l.Name == name })
	if place := c.walk.Place(); i < 0 {
		c.summary.Limits = append(limits, Limit{name, bytes})
	} else if c.first && place.Operator == 0 && place.Routine == 0 {
		limits[i].Bytes = bytes
	}
}
