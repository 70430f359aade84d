package spool

import (
	"encoding/binary"
	"fmt"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// File is a queue of batches on disk, for one writer and one reader. It has no
// name, so nothing is left of it when the recorder dies.
type File struct {
	file          *os.File
	written, read atomic.Int64
	freed         int64
}

// BatchHeader is how many bytes at the start of a batch are the queue's own.
const BatchHeader = 8

// freeStep is how much is read before its space is given back.
const freeStep = 1 << 20

// Create makes an empty queue in dir.
func Create(dir string) (*File, error) {
	file, err := os.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE, 0o600)
	if err != nil { // not every file system has O_TMPFILE
		if file, err = os.CreateTemp(dir, ".qtrace-spool-*"); err != nil {
			return nil, err
		}
		_ = os.Remove(file.Name())
	}
	return &File{file: file}, nil
}

// Close frees the queue's space.
func (f *File) Close() error { return f.file.Close() }

// Backlog returns how many bytes are queued.
func (f *File) Backlog() int64 { return f.written.Load() - f.read.Load() }

// Space returns the size of the queue's file system, which is zero if it has
// none, and how much more an ordinary user could write to it.
func (f *File) Space() (size, free int64, err error) {
	var fs unix.Statfs_t
	err = unix.Fstatfs(int(f.file.Fd()), &fs)
	return int64(fs.Blocks) * int64(fs.Frsize), int64(fs.Bavail) * int64(fs.Frsize), err //nolint:unconvert // its type differs by processor
}

// Put queues a batch of one slot's records, which start after BatchHeader.
func (f *File) Put(slot int, batch []byte) error {
	binary.LittleEndian.PutUint32(batch, uint32(slot))
	binary.LittleEndian.PutUint32(batch[4:], uint32(len(batch)-BatchHeader))
	if _, err := f.file.WriteAt(batch, f.written.Load()); err != nil {
		return err
	}
	f.written.Add(int64(len(batch)))
	return nil
}

// Get takes the oldest batch's records into buf. Backlog must not be zero.
func (f *File) Get(buf []byte) (slot int, records []byte, err error) {
	at := f.read.Load()
	var header [BatchHeader]byte
	if _, err := f.file.ReadAt(header[:], at); err != nil {
		return 0, nil, fmt.Errorf("read the spool: %w", err)
	}
	size := int(binary.LittleEndian.Uint32(header[4:]))
	if size > len(buf) {
		return 0, nil, errDamaged
	}
	if _, err := f.file.ReadAt(buf[:size], at+BatchHeader); err != nil {
		return 0, nil, fmt.Errorf("read the spool: %w", err)
	}
	if at = f.read.Add(int64(BatchHeader + size)); at-f.freed >= freeStep {
		// Where holes cannot be punched, the space comes back at Close.
		_ = unix.Fallocate(int(f.file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, f.freed, at-f.freed)
		f.freed = at
	}
	return int(binary.LittleEndian.Uint32(header[:])), buf[:size], nil
}
