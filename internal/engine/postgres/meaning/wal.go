package meaning

import (
	"encoding/binary"

	"github.com/qtrace/qtrace/internal/engine"
)

// A record starts with a fixed header, and then has one for each block that it changes.
const (
	maxBlockID = 32

	blockForkMask = 0x0f
	blockHasImage = 0x10
	blockSameFile = 0x80
	imageHasHole  = 0x01
)

// logWatch reads records from the headers that the server has assembled.
type logWatch struct {
	*thread
	headerSize, infoAt, managerAt int
	imageCompressed               byte

	record engine.LogRecord
	types  map[[2]byte]string
	// registered are the next record's pages, for one whose headers are longer than what is captured.
	registered [maxBlockID + 1]engine.Page
}

func (t *thread) watchLog() {
	if t.facts.Log == nil {
		return
	}
	w := &logWatch{
		thread: t, types: map[[2]byte]string{},
		headerSize: t.constant("SizeOfXLogRecord"), infoAt: t.constant("XLogRecord.xl_info"), managerAt: t.constant("XLogRecord.xl_rmid"),
		imageCompressed: byte(t.constant("BKPIMAGE_COMPRESS_PGLZ | BKPIMAGE_COMPRESS_LZ4 | BKPIMAGE_COMPRESS_ZSTD")),
	}
	if t.version == 14 {
		w.imageCompressed = byte(t.constant("BKPIMAGE_IS_COMPRESSED"))
	}
	t.On("XLogRegisterBuffer", func(c *engine.Call) { w.register(c, t.bufferPage(c.Args[1])) })
	t.On("XLogRegisterBlock", func(c *engine.Call) {
		if locator := c.Bytes("relation_file"); len(locator) >= fileSize {
			w.register(c, t.page(fileOf(locator, false), uint32(c.Args[2]), uint32(c.Args[3])))
		}
	})
	t.On("XLogInsertRecord", w.insert)

	// Most calls find the log flushed already, and return without taking its lock.
	var flush engine.Mark
	var locked bool
	t.On("XLogFlush", func(*engine.Call) { flush, locked = t.Mark(), false })
	t.On("LWLockAcquireOrWait", func(*engine.Call) { locked = locked || t.Inside(flush) })
	t.OnEnd("XLogFlush", func(c *engine.Call) {
		if upTo, ok := c.Arg(0); ok && locked {
			t.facts.Log.Flushed(engine.LogFlush{UpTo: engine.LSN(upTo), Duration: c.End - c.Start})
		}
	})
}

func (w *logWatch) register(c *engine.Call, page engine.Page) {
	if id := uint8(c.Args[0]); id <= maxBlockID {
		w.registered[id] = page
	}
}

// insert returns where the record ends, or zero to have it assembled again with page images.
func (w *logWatch) insert(c *engine.Call) {
	if !c.Returned() || c.Result == 0 {
		return
	}
	defer clear(w.registered[:])
	headers := c.Bytes("record_headers")
	size, sized := c.Uint("record_headers_size")
	start, placed := c.Uint("record_lsn")
	if len(headers) < w.headerSize || !sized || !placed {
		return
	}
	bytes := uint64(binary.LittleEndian.Uint32(headers))
	if size < uint64(w.headerSize) || size > bytes || start >= c.Result || bytes > c.Result-start {
		w.Distrust("a log record's length is not where it belongs")
		return
	}
	w.record = engine.LogRecord{
		LSN: engine.LSN(start), End: engine.LSN(c.Result), Bytes: bytes, Type: w.typeOf(headers[w.managerAt], headers[w.infoAt]),
		Pages: w.record.Pages[:0], Images: int(int32(c.Args[3])),
	}
	next := w.readBlocks(headers[w.headerSize:min(size, uint64(len(headers)))])
	if size > uint64(len(headers)) {
		for _, page := range w.registered[next:] {
			w.addPage(page)
		}
	}
	w.facts.Log.Logged(&w.record)
}

func (w *logWatch) addPage(page engine.Page) {
	if page.Relation != nil {
		w.record.Pages = append(w.record.Pages, page)
	}
}

// readBlocks takes the pages from as many block headers as are whole, and returns the ID after their last.
func (w *logWatch) readBlocks(data []byte) (next int) {
	const blockHeaderSize, imageHeaderSize, holeLengthSize, blockNumberSize = 4, 5, 2, 4
	var f file
	for len(data) >= blockHeaderSize+blockNumberSize && data[0] <= maxBlockID {
		flags, at := data[1], blockHeaderSize
		if flags&blockHasImage != 0 {
			if at += imageHeaderSize; at > len(data) {
				break
			}
			if image := data[at-1]; image&imageHasHole != 0 && image&w.imageCompressed != 0 {
				at += holeLengthSize
			}
		}
		if flags&blockSameFile == 0 {
			if at += fileSize; at > len(data) {
				break
			}
			f = fileOf(data[at-fileSize:], false)
		}
		if at+blockNumberSize > len(data) {
			break
		}
		w.addPage(w.page(f, uint32(flags&blockForkMask), binary.LittleEndian.Uint32(data[at:])))
		next, data = int(data[0])+1, data[at+blockNumberSize:]
	}
	return next
}

func (w *logWatch) typeOf(manager, info byte) string {
	key := [2]byte{manager, info}
	name, ok := w.types[key]
	if !ok {
		name = recordType(w.version, manager, info)
		w.types[key] = name
	}
	return name
}
