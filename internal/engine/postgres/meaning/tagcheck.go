package meaning

import (
	"math"

	"github.com/qtrace/qtrace/internal/engine"
)

// checkTags holds the page that a buffer tag seems to name against the one that was
// asked for. The fork and block end the tag, so they move if any field does.
func (t *thread) checkTags() {
	const newPage = math.MaxUint32
	var asking engine.Mark
	var fork, block uint32
	t.On("ReadBufferExtended", func(c *engine.Call) {
		if asking, fork, block = t.Mark(), uint32(c.Args[1]), uint32(c.Args[2]); block == newPage || fork >= uint32(len(forks)) {
			asking = engine.Mark{}
		}
	})
	t.On("BufTableLookup", func(c *engine.Call) {
		if !t.Inside(asking) {
			return
		}
		asking = engine.Mark{}
		if page := t.taggedPage(c, false); page.Relation != nil && (page.Fork != forks[fork] || page.Block != block) {
			t.Distrust("a page's number is not where it belongs")
		}
	})
}
