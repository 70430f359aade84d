package meaning

import (
	"cmp"
	"encoding/binary"

	"github.com/qtrace/qtrace/internal/engine"
)

// unopened stands for any relation that was opened before the recording, and that no page shows.
var unopened = engine.Relation{Name: "unknown relation"}

// rowID decodes an ItemPointer, whose block is in two halves.
func rowID(data []byte) (block uint32, slot uint16, ok bool) {
	if len(data) < 6 {
		return 0, 0, false
	}
	half := binary.LittleEndian.Uint16
	return uint32(half(data))<<16 | uint32(half(data[2:])), half(data[4:]), true
}

// noArg stands for an argument that a function does not have.
const noArg = -1

// pageOf returns a page of the relation that one argument points to, or else that another's buffer is of.
func (w *storageWatch) pageOf(c *engine.Call, relation, buffer int, block uint32) engine.Page {
	page := engine.Page{Relation: &unopened, Fork: engine.MainFork, Block: block}
	if r := w.opened[c.Args[relation]]; r != nil && hasArgs(c, relation) {
		page.Relation = &r.Relation
	} else if buffer != noArg && hasArgs(c, buffer) {
		page.Relation = cmp.Or(w.bufferPage(c.Args[buffer]).Relation, page.Relation)
	}
	return page
}

func (w *storageWatch) watchRows() {
	found := func(c *engine.Call) bool { return uint8(c.Result) != 0 }
	const tmOK = 0
	done := func(c *engine.Call) bool { return uint32(c.Result) == tmOK }
	placed := func(*engine.Call) bool { return w.Caller(1) != "heap_update" }

	on := func(function string, action engine.Action, relation, buffer int, succeeded func(*engine.Call) bool) {
		w.On(function, func(c *engine.Call) {
			block, slot, ok := rowID(c.Bytes("row_id"))
			if !ok || !c.Returned() || !succeeded(c) {
				return
			}
			a := engine.Access{Action: action, Page: w.pageOf(c, relation, buffer, block), Slot: slot}
			if action == engine.RowUpdated {
				if a.NewBlock, a.NewSlot, ok = rowID(c.Bytes("new_row_id")); !ok {
					return
				}
			}
			w.report(a)
		})
	}
	on("heap_hot_search_buffer", engine.RowFetched, 1, 2, found)
	on("heap_fetch", engine.RowFetched, 0, noArg, found)
	on("RelationPutHeapTuple", engine.RowInserted, 0, 1, placed)
	on("heap_update", engine.RowUpdated, 0, noArg, done)
	on("heap_delete", engine.RowDeleted, 0, noArg, done)
	on("heap_lock_tuple", engine.RowLocked, 0, noArg, done)
}

// descent is a way down an index. Descents nest, since a comparison may look in a catalog.
type descent struct {
	depth int // of the call that makes it
	last  engine.Page
	path  []uint32
}

// maxPath bounds a descent that has to move right for long.
const maxPath = 64

func (w *storageWatch) watchIndexes() {
	for _, function := range []string{"_bt_search", "_bt_get_endpoint", "ginFindLeafPage"} {
		w.On(function, func(*engine.Call) { w.beginDescent(0) })
		w.OnEnd(function, func(*engine.Call) { w.endDescent(0) })
	}
	// Some builds inline the search into the start of a scan, where these calls bound it.
	w.On("_bt_getroot", func(*engine.Call) {
		if w.Caller(1) == "_bt_first" {
			w.beginDescent(1)
		}
	})
	w.On("_bt_freestack", func(*engine.Call) { w.endDescent(1) })
	w.OnEnd("_bt_first", func(*engine.Call) { w.endDescent(0) })

	// Every kind of index that splits its pages says so here, for serializable transactions.
	w.On("PredicateLockPageSplit", func(c *engine.Call) {
		split, made, caller := uint32(c.Args[1]), uint32(c.Args[2]), w.Caller(1)
		if hasArgs(c, 1, 2) && made != split && caller != "PredicateLockPageCombine" && caller != "createPostingTree" {
			w.report(engine.Access{Action: engine.PageSplit, Page: w.pageOf(c, 0, noArg, split), NewBlock: made})
		}
	})
}

// beginDescent starts one for the call that is some levels above the one being handled.
func (w *storageWatch) beginDescent(above int) {
	var path []uint32
	if n := len(w.descents); n < cap(w.descents) {
		path = w.descents[:n+1][n].path[:0]
	}
	w.descents = append(w.descents, descent{depth: w.Mark().Depth - above, path: path})
}

// descend adds a page to the innermost descent, whose first page says which index it is in.
func (w *storageWatch) descend(page engine.Page) {
	if len(w.descents) == 0 {
		return
	}
	d := &w.descents[len(w.descents)-1]
	if d.last.Relation == nil || page.Relation == d.last.Relation && page != d.last {
		d.last, d.path = page, append(d.path[:min(len(d.path), maxPath-1)], page.Block)
	}
}

// endDescent ends that call's descent, if it has one.
func (w *storageWatch) endDescent(above int) {
	if n := len(w.descents); n == 0 || w.descents[n-1].depth != w.Mark().Depth-above {
		return
	}
	d := &w.descents[len(w.descents)-1]
	w.descents = w.descents[:len(w.descents)-1]
	if d.last.Relation != nil {
		w.report(engine.Access{Action: engine.IndexDescent, Page: d.last, Path: d.path})
	}
}
