package postgres

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// dropFromPageCache writes files out, and has the kernel forget them.
func dropFromPageCache(paths []string) error {
	for _, path := range paths {
		if err := dropFile(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func dropFile(path string) error {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() == 0 {
		return err
	}
	fd := int(file.Fd())
	var disk unix.Statfs_t
	if unix.Fstatfs(fd, &disk) == nil && disk.Type == unix.TMPFS_MAGIC {
		return errors.New("the cluster is in memory; set TMPDIR to a folder on a disk")
	}
	if err := unix.Fdatasync(fd); err != nil {
		return err
	}
	return unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED)
}
