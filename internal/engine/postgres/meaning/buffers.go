package meaning

import (
	"encoding/binary"

	"github.com/qtrace/qtrace/internal/engine"
)

// buffer is a shared buffer, numbered from one, or a local one, from minus one down.
type buffer struct {
	page engine.Page
	// dirtied says that the page has changed since it came here, or the recording began.
	dirtied bool
}

var forks = [...]string{engine.MainFork, "fsm", "vm", "init"}

// A buffer tag is a file, a fork and a block. The storage manager's is a file and its backend.
const tagSize, smgrFileSize = fileSize + 8, fileSize + 4

// page returns the zero Page, and distrusts the trace, if there is no such fork.
func (t *thread) page(f file, fork, block uint32) engine.Page {
	if fork >= uint32(len(forks)) {
		t.Distrust("a page's fork is not where it belongs")
		return engine.Page{}
	}
	return engine.Page{Relation: &t.relations.inFile(f).Relation, Fork: forks[fork], Block: block}
}

// taggedPage returns the page in a call's buffer tag, or the zero Page.
func (t *thread) taggedPage(c *engine.Call, temporary bool) engine.Page {
	tag := c.Bytes("buffer_tag")
	if len(tag) < tagSize {
		return engine.Page{}
	}
	return t.page(fileOf(tag, temporary), binary.LittleEndian.Uint32(tag[fileSize:]), binary.LittleEndian.Uint32(tag[fileSize+4:]))
}

// filePage returns a page of the file that a call to the storage manager is on, or the zero Page.
func (t *thread) filePage(c *engine.Call, fork, block uint64) engine.Page {
	data := c.Bytes("smgr_file")
	if len(data) < smgrFileSize {
		return engine.Page{}
	}
	backend := int32(binary.LittleEndian.Uint32(data[fileSize:]))
	return t.page(fileOf(data, backend != -1), uint32(fork), uint32(block))
}

// bufferWatch keeps track of which page is in which buffer, since later calls have only its number.
type bufferWatch struct {
	*thread
	// sought, if not nil, is told of each page that is looked for, other than to prefetch it.
	sought func(page engine.Page, found bool)
}

func (t *thread) watchBuffers(sought func(engine.Page, bool)) {
	w := &bufferWatch{t, sought}
	t.On("BufTableLookup", w.lookUp)
	t.On("BufTableInsert", w.insert)
	t.On("LocalBufferAlloc", w.lookUpLocal)
	t.On("ReadRecentBuffer", w.lookUpRecent)

	// Unlike shared buffers, local ones get their new pages without a call that says so.
	var first engine.Page
	var count int
	t.On("smgrzeroextend", func(c *engine.Call) { first, count = t.filePage(c, c.Args[1], c.Args[2]), int(int32(c.Args[3])) })
	t.OnEnd("ExtendBufferedRelLocal", func(c *engine.Call) {
		numbers := c.Bytes("new_buffers")
		for i := range min(count, len(numbers)/4) {
			w.hold(int32(binary.LittleEndian.Uint32(numbers[4*i:])), first, false)
			first.Block++
		}
		count = 0
	})
}

// hold notes a buffer's page, which either was there already or has just come.
func (w *bufferWatch) hold(number int32, page engine.Page, already bool) {
	if page.Relation == nil {
		return
	}
	b := w.relations.buffers[number]
	if b == nil {
		b = &buffer{}
		w.relations.buffers[number] = b
	}
	if already && b.page == page {
		return
	}
	*b = buffer{page: page}
	if w.facts.Storage != nil {
		w.facts.Storage.Buffered(number, page)
	}
}

func (w *bufferWatch) seek(page engine.Page, found bool) {
	if w.sought != nil && page.Relation != nil {
		w.sought(page, found)
	}
}

func (w *bufferWatch) lookUp(c *engine.Call) {
	if caller := w.Caller(1); !c.Returned() || caller == "PrefetchSharedBuffer" || caller == "PrefetchBuffer" {
		return
	}
	page, id := w.taggedPage(c, false), int32(c.Result)
	if id >= 0 {
		w.hold(id+1, page, true)
	}
	w.seek(page, id >= 0)
}

// insert returns the buffer that another process gave the page first, if one did.
func (w *bufferWatch) insert(c *engine.Call) {
	if !c.Returned() || !hasArgs(c, 2) {
		return
	}
	page, other := w.taggedPage(c, false), int32(c.Result)
	if other < 0 {
		w.hold(int32(c.Args[2])+1, page, false)
		return
	}
	w.hold(other+1, page, true)
	w.seek(page, true)
}

func (w *bufferWatch) lookUpLocal(c *engine.Call) {
	id, ok := c.Uint("buffer_id")
	found, known := c.Uint("buffer_found")
	if ok && known {
		page := w.taggedPage(c, true)
		w.hold(int32(id)+1, page, found != 0)
		w.seek(page, found != 0)
	}
}

func (w *bufferWatch) lookUpRecent(c *engine.Call) {
	if page, number, ok := w.recentPage(c); ok {
		w.hold(number, page, true)
	}
}

// recentPage returns what ReadRecentBuffer found. Its file comes by value, in two registers.
func (t *thread) recentPage(c *engine.Call) (page engine.Page, number int32, found bool) {
	if !hasArgs(c, 0, 1, 2, 3, 4) || !c.Returned() || uint8(c.Result) == 0 {
		return page, 0, false
	}
	number = int32(c.Args[4])
	f := file{uint32(c.Args[0]), uint32(c.Args[0] >> 32), uint32(c.Args[1]), number < 0}
	return t.page(f, uint32(c.Args[2]), uint32(c.Args[3])), number, true
}

// bufferPage returns the page in a buffer, or the zero Page if it was pinned before the recording.
func (t *thread) bufferPage(number uint64) engine.Page {
	if b := t.relations.buffers[int32(number)]; b != nil {
		return b.page
	}
	return engine.Page{}
}
