package walk_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qtrace/qtrace/internal/analysis/testtrace"
	"github.com/qtrace/qtrace/internal/analysis/walk"
	"github.com/qtrace/qtrace/internal/engine"
)

func TestTheTreeEqualsTheSavedOne(t *testing.T) {
	b, random := testtrace.New(), rand.New(rand.NewPCG(1, 2))
	thread, depth := b.Thread(), 0
	for range 200_000 { // several chunks
		thread.Work(random.IntN(9))
		switch n := random.IntN(100); {
		case n == 0:
			thread.Stall(time.Millisecond)
		case n < 50 && depth < 6:
			thread.Begin(fmt.Sprint("f", n%4), 0)
			depth++
		case depth > 0:
			thread.End(0)
			depth--
		}
	}
	r := b.Open(t)
	tree, err := walk.New(r).Run(nil, engine.Facts{})
	saved, _ := r.Tree()
	if err != nil || len(tree) != len(saved) {
		t.Fatalf("%d nodes, not %d: %v", len(tree), len(saved), err)
	}
	for i, s := range saved {
		want := walk.Node{Parent: int32(s.Parent), Function: s.Function, Calls: s.Calls, Instructions: s.Instructions, Time: s.Time - s.Stalled}
		if tree[i] != want {
			t.Fatalf("node %d is %+v, not %+v", i, tree[i], want)
		}
	}
}

func TestHandlersAndPlaces(t *testing.T) {
	b := testtrace.New()
	th := b.Thread()
	// The operators are 1, then 2 inside it, then 1 again inside that.
	th.Call("top", 1, func() {
		th.Call("next", 10, func() {
			th.Call("next", 100, func() { th.Call("next", 1000, func() { th.Call("leaf", 10000) }) })
		})
	}, func() { th.Call("leaf", 100000) })
	w := walk.New(b.Open(t))
	var seen []string
	tree, err := w.Run(func(calls engine.Calls, _ engine.Facts) {
		var outermost engine.Mark
		calls.On("next", func(c *engine.Call) {
			if !calls.Inside(outermost) {
				outermost = calls.Mark()
			}
			w.SetPlace(walk.Place{Operator: walk.OperatorID(2 - c.Depth%2)})
		})
		calls.On("leaf", func(*engine.Call) {
			seen = append(seen, fmt.Sprint("leaf/", calls.Caller(1), "/", calls.Inside(outermost)))
		})
		calls.OnEnd("next", func(c *engine.Call) { seen = append(seen, fmt.Sprint("end", c.Depth)) })
		calls.Finally(func() { seen = append(seen, "finally") })
	}, engine.Facts{})
	if got := strings.Join(seen, " "); err != nil || got != "leaf/next/true end3 end2 end1 leaf/top/false finally" {
		t.Errorf("saw %q, %v", got, err)
	}
	self, _ := tree.Self()
	own, total := walk.Sum(tree, self, 2, walk.ByOperator)
	if !slices.Equal(own, []uint64{100001, 11010, 100}) || !slices.Equal(total[1:], []uint64{11110, 11100}) {
		t.Errorf("own %v, total %v", own, total)
	}
}

func TestDistrustEndsTheWalk(t *testing.T) {
	b := testtrace.New()
	th := b.Thread()
	th.Call("f", 1)
	th.Call("f", 1)
	handled := 0
	_, err := walk.New(b.Open(t)).Run(func(calls engine.Calls, _ engine.Facts) {
		calls.On("f", func(*engine.Call) {
			handled++
			calls.Distrust("odd")
		})
	}, engine.Facts{})
	if distrust, ok := errors.AsType[*walk.DistrustError](err); !ok || distrust.Reason != "odd" || handled != 1 {
		t.Errorf("handled %d calls, then %v", handled, err)
	}
}
