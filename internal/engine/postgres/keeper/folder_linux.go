package keeper

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"golang.org/x/sys/unix"
)

const folderPattern = "qtrace-pg-*"

var plainPath = regexp.MustCompile(`^/[\w./+-]*$`)

// usableParent accepts a path that needs no quoting in a setting or connection
// string, and leaves room for ours within a socket address's 107 bytes.
func usableParent(path string) bool { return len(path) <= 69 && plainPath.MatchString(path) }

// folder is a cluster's private folder, locked for as long as its keeper lives.
type folder struct {
	path string
	lock *os.File
}

// makeFolder makes one in the first temporary folder that will do.
func makeFolder() (*folder, error) {
	var failure error
	for _, parent := range []string{os.TempDir(), "/tmp", "/var/tmp"} {
		if !usableParent(parent) {
			continue
		}
		removeAbandoned(parent)
		f := &folder{}
		if f.path, failure = os.MkdirTemp(parent, folderPattern); failure != nil {
			continue
		}
		if failure = f.claim(); failure == nil {
			return f, nil
		}
		_ = f.remove()
	}
	return nil, fmt.Errorf("cannot make a folder for the scratch server (%w); set TMPDIR to a short path with free space that every user may write to", failure)
}

// claim locks the folder, and only then writes the file that marks it as a keeper's.
func (f *folder) claim() (err error) {
	if f.lock, err = os.Open(f.path); err != nil {
		return err
	}
	if err := unix.Flock(int(f.lock.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(f.path, ServiceFile), []byte("["+Service+"]\n"), 0o600)
}

func (f *folder) remove() error {
	return errors.Join(os.RemoveAll(f.path), f.lock.Close())
}

// removeAbandoned removes our user's folders whose keepers were themselves killed.
func removeAbandoned(parent string) {
	paths, _ := filepath.Glob(filepath.Join(parent, folderPattern))
	for _, path := range paths {
		dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
		if err != nil {
			continue
		}
		info, err := dir.Stat()
		ours := err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
		claimed := unix.Faccessat(int(dir.Fd()), ServiceFile, unix.F_OK, 0) == nil
		if ours && claimed && unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
			_ = os.RemoveAll(path)
		}
		dir.Close()
	}
}
