package meaning

import "github.com/qtrace/qtrace/internal/engine"

// storageWatch turns one thread's calls into accesses.
type storageWatch struct {
	*thread
	access engine.Access

	// hit is held back to the end of the call that asked for it, since a page
	// that was found may yet have to be read. Its Relation is nil if there is none.
	hit engine.Page
	// sought is the last page that was looked for, and awaited the next that a read is under way for.
	sought, awaited engine.Page
	found           bool
	// waiting is a wait whose reads are counted, and draining the end of a read stream.
	waiting, draining engine.Mark

	descents []descent
}

// pageRequests are the calls by which other files get a pinned buffer.
var pageRequests = []string{
	"ReadBuffer", "ReadBufferExtended", "ReleaseAndReadBuffer", "ReadBufferWithoutRelcache",
	"StartReadBuffer", "StartReadBuffers", "ExtendBufferedRelTo",
}

// maxRun bounds the pages of one call to the storage manager, against a damaged argument.
const maxRun = 1 << 17

func (t *thread) watchStorage() {
	if t.facts.Storage == nil {
		if t.facts.Log != nil {
			t.watchBuffers(nil)
		}
		return
	}
	w := &storageWatch{thread: t}
	t.watchBuffers(w.seek)
	// EXPLAIN counts for a node only while it is asked for rows.
	for _, function := range []string{"ExecReScan", "ExecEndNode", "ExecMarkPos", "ExecRestrPos"} {
		t.On(function, func(*engine.Call) { t.facts.Storage.Aside() })
	}
	w.watchHits()
	w.watchFiles()
	w.watchChanges()
	w.watchRows()
	w.watchIndexes()
	w.watchSpills()
}

// hasArgs reports whether some register arguments were all captured. One that a function never reads is not.
func hasArgs(c *engine.Call, args ...int) bool {
	for _, i := range args {
		if !c.HasArgs.Has(i) {
			return false
		}
	}
	return true
}

func (w *storageWatch) report(a engine.Access) {
	w.access = a
	w.facts.Storage.Accessed(&w.access)
}

// reportPages reports an action on a run of pages, unless they are unknown.
func (w *storageWatch) reportPages(action engine.Action, page engine.Page, count uint32) {
	if page.Relation == nil {
		return
	}
	if count > maxRun {
		w.Distrust("a count of pages is not where it belongs")
		return
	}
	for range count {
		w.report(engine.Access{Action: action, Page: page})
		page.Block++
	}
}

// announcesHits reports whether the server makes a call for each hit, to count it.
func (w *storageWatch) announcesHits() bool { return w.version >= 16 }

func (w *storageWatch) seek(page engine.Page, found bool) {
	w.reportHit()
	w.sought, w.found = page, found
	if found && !w.announcesHits() {
		w.hit = page
	}
	if !found && w.awaited.Relation == nil {
		w.awaited = page
	}
	w.descend(page)
}

func (w *storageWatch) reportHit() {
	w.reportPages(engine.PageHit, w.hit, 1)
	w.hit.Relation = nil
}

func (w *storageWatch) watchHits() {
	for _, request := range pageRequests {
		w.OnEnd(request, func(*engine.Call) {
			w.reportHit()
			w.awaited.Relation = nil
		})
	}
	w.On("ReadRecentBuffer", func(c *engine.Call) {
		if page, _, found := w.recentPage(c); found {
			w.reportPages(engine.PageHit, page, 1)
		}
	})
	hit := uint32(w.constant("IOOP_HIT"))
	w.On("pgstat_count_io_op", func(c *engine.Call) {
		switch operation, ok := c.Arg(2); {
		case !ok || uint32(operation) != hit:
		case w.found:
			w.hit, w.found = w.sought, false
		case w.awaited.Relation != nil: // another process has read it meanwhile
			w.reportPages(engine.PageHit, w.awaited, 1)
			w.awaited.Block++
		default:
			w.hit = w.sought
		}
	})
}

func (w *storageWatch) watchFiles() {
	// Each takes a file, a fork and a block, from its first argument on. count is the argument that counts blocks, if any.
	on := func(function string, action engine.Action, first, count int) {
		w.On(function, func(c *engine.Call) {
			n := uint32(1)
			if count > 0 {
				n = uint32(c.Args[count])
			}
			if hasArgs(c, first+1, first+2, count) {
				w.transfer(action, w.filePage(c, c.Args[first+1], c.Args[first+2]), n)
			}
		})
	}
	on("smgrread", engine.PageRead, 0, 0)
	on("smgrreadv", engine.PageRead, 0, 4)
	on("smgrstartreadv", engine.PageRead, 1, 5)
	on("smgrwrite", engine.PageWritten, 0, 0)
	on("smgrwritev", engine.PageWritten, 0, 4)
	on("smgrextend", engine.PageExtended, 0, 0)
	on("smgrzeroextend", engine.PageExtended, 0, 3)
	if w.version >= 17 {
		on("smgrprefetch", engine.PagePrefetched, 0, 3)
	} else {
		on("smgrprefetch", engine.PagePrefetched, 0, 0)
	}
	w.On("read_stream_end", func(*engine.Call) { w.draining = w.Mark() })
	w.On("WaitReadBuffers", w.wait)
}

func (w *storageWatch) transfer(action engine.Action, page engine.Page, count uint32) {
	if action == engine.PageRead || action == engine.PageExtended {
		if w.hit == page {
			w.hit.Relation = nil // it had a buffer, but was not in it
		}
		w.found, w.awaited = false, page
		w.awaited.Block += count
	}
	if action == engine.PageRead {
		if w.Inside(w.waiting) {
			return
		}
		if w.Inside(w.draining) {
			action = engine.PagePrefetched // a scan that stopped early never wanted these
		}
	}
	w.reportPages(action, page, count)
}

// wait is where 17 counts its reads, even those that another process has made
// meanwhile. 18 counts them as they start, and those as hits.
func (w *storageWatch) wait(c *engine.Call) {
	fork, _ := c.Uint("fork")
	first, ok := c.Uint("first_block")
	if !ok {
		return
	}
	if count, ok := c.Uint("blocks_to_read"); ok {
		w.transfer(engine.PageRead, w.filePage(c, fork, first), uint32(count))
		w.waiting = w.Mark()
	} else if done, ok := c.Uint("blocks_done"); ok {
		w.found, w.awaited = false, w.filePage(c, fork, first+done)
	}
}

func (w *storageWatch) watchChanges() {
	changed := func(c *engine.Call) {
		number, ok := c.Arg(0)
		b := w.relations.buffers[int32(number)]
		if !ok || b == nil {
			return
		}
		w.reportPages(engine.PageChanged, b.page, 1)
		if !b.dirtied {
			b.dirtied = true
			w.reportPages(engine.PageDirtied, b.page, 1)
		}
	}
	w.On("MarkBufferDirty", changed)
	w.On("MarkBufferDirtyHint", changed)
}

// watchSpills tells temporary files from others by the wait event that their I/O is given.
func (w *storageWatch) watchSpills() {
	for _, function := range []string{"OpenTemporaryFile", "PathNameCreateTemporaryFile"} {
		w.On(function, func(c *engine.Call) {
			if c.Returned() && int32(c.Result) > 0 {
				w.report(engine.Access{Action: engine.SpillCreated})
			}
		})
	}
	on := func(function string, action engine.Action, waitEvent string) {
		wanted := uint32(w.constant(waitEvent))
		handler := func(c *engine.Call) {
			if event, ok := c.Arg(4); ok && uint32(event) == wanted && c.Returned() && int32(c.Result) > 0 {
				w.report(engine.Access{Action: action, Bytes: uint64(uint32(c.Result))})
			}
		}
		w.On(function, handler)
		w.On(function+"V", handler)
	}
	on("FileWrite", engine.SpillWritten, "WAIT_EVENT_BUFFILE_WRITE")
	on("FileRead", engine.SpillRead, "WAIT_EVENT_BUFFILE_READ")
}
