package postgres

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestDropFromPageCache(t *testing.T) {
	const size = 1 << 20
	path := filepath.Join(t.TempDir(), "16384")
	if err := os.WriteFile(path, make([]byte, size), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	cached := func() bool {
		mapped, err := unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = unix.Munmap(mapped) }()
		pages := make([]byte, size/os.Getpagesize())
		if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapped[0])), size, uintptr(unsafe.Pointer(&pages[0]))); errno != 0 {
			t.Fatal(errno)
		}
		return slices.ContainsFunc(pages, func(page byte) bool { return page&1 != 0 })
	}
	err = dropFromPageCache([]string{path + ".gone", path})
	inMemory := err != nil && strings.Contains(err.Error(), "in memory")
	if err != nil && !inMemory || cached() != inMemory {
		t.Errorf("cached: %v, with the error %v", cached(), err)
	}
}
