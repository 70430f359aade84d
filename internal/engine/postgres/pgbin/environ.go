package pgbin

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Environ is the environment in which to run the programs in dir: ours, less
// what would point them at another server or translate their messages.
func Environ(dir string) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "PG") || strings.HasPrefix(variable, "LC_") || strings.HasPrefix(variable, "LANG")
	})
	// Debian's packages, when unpacked without root, have their libraries beside them.
	if root, _, ok := strings.Cut(dir, "/usr/lib/postgresql/"); ok && root != "" {
		var libraries []string
		for _, pattern := range []string{"/usr/lib/*-linux-*", "/lib/*-linux-*"} {
			matches, _ := filepath.Glob(root + pattern)
			libraries = append(libraries, matches...)
		}
		libraries = append(libraries, filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))...)
		env = append(env, "LD_LIBRARY_PATH="+strings.Join(libraries, ":"))
	}
	return env
}
