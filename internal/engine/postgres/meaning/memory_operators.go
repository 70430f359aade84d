package meaning

import (
	"math"

	"github.com/qtrace/qtrace/internal/engine"
)

// watchBuilds gives each operator what was allocated to build it, once the plan is known.
func (w *memoryWatcher) watchBuilds() {
	var starts []int        // for each ExecutorStart that is running, where its objects begin
	var objects []uint64    // all that those have built
	building := []uint64{0} // innermost last
	enter := func(object uint64) {
		building = append(building, object)
		w.memory.Building(object)
	}
	leave := func(*engine.Call) {
		building = building[:len(building)-1]
		w.memory.Building(building[len(building)-1])
	}
	w.On("ExecInitNode", func(c *engine.Call) {
		if len(starts) == 0 || !c.Returned() || c.Result == 0 {
			enter(0)
			return
		}
		objects = append(objects, c.Result)
		enter(c.Result)
	})
	w.OnEnd("ExecInitNode", leave)
	w.On("ExecutorStart", func(*engine.Call) {
		starts = append(starts, len(objects))
		enter(0)
	})
	w.OnEnd("ExecutorStart", func(c *engine.Call) {
		first := starts[len(starts)-1]
		for _, object := range objects[first:] {
			w.memory.Built(object, c.Returned() && w.facts.Plan.InOperator(object))
		}
		starts, objects = starts[:len(starts)-1], objects[:first]
		leave(c)
	})
}

// watchLimits takes the settings where they are applied, since SET may change them at any time.
func (w *memoryWatcher) watchLimits() {
	const workMem, hashMem = "work_mem", "work_mem × hash_mem_multiplier"
	w.OnValue(workMem, func(c *engine.Call) {
		kB, ok := c.Uint(workMem)
		if !ok {
			return
		}
		word, hashes := c.Uint("hash_mem_multiplier")
		multiplier := math.Float64frombits(word)
		hashes = hashes && multiplier >= 1 && multiplier <= 1000
		bytes, hashBytes := kB<<10, uint64(float64(kB<<10)*multiplier)
		switch {
		case c.Func.Name == "ExecutorStart":
			if w.memory.Setting(workMem, bytes); hashes {
				w.memory.Setting(hashMem, hashBytes)
			}
		case hashes:
			w.memory.Limited(hashMem, hashBytes)
		default:
			w.memory.Limited(workMem, bytes)
		}
	})
}
