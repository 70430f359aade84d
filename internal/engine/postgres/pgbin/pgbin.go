// Package pgbin finds the folders in which PostgreSQL's server programs are installed.
package pgbin

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// Find returns dir, checked and made absolute, or if dir is empty the first of Installed.
func Find(dir string) (string, error) {
	if dir == "" {
		if dirs := Installed(); len(dirs) > 0 {
			return dirs[0], nil
		}
		return "", errors.New("found no PostgreSQL server programs; install PostgreSQL (make demo does), or name their folder with --pg-bin")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	for _, candidate := range []string{dir, filepath.Join(dir, "bin")} {
		if found, ok := serverDir(candidate); ok {
			return found, nil
		}
	}
	return "", fmt.Errorf("%q does not hold the programs postgres and initdb; give --pg-bin the server's bin folder, such as /usr/lib/postgresql/15/bin", dir)
}

// Installed lists every installation found: those on the path, then those in
// the usual package folders, the newest first.
func Installed() []string {
	var packaged []string
	for _, pattern := range usualFolders() {
		matches, _ := filepath.Glob(pattern) // a home folder that makes a bad pattern matches nothing
		packaged = append(packaged, matches...)
	}
	slices.SortStableFunc(packaged, func(a, b string) int { return cmp.Compare(versionIn(b), versionIn(a)) })
	candidates := append(filepath.SplitList(os.Getenv("PATH")), packaged...)
	var dirs []string
	for _, candidate := range candidates {
		if dir, ok := serverDir(candidate); ok && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func usualFolders() []string {
	patterns := []string{
		"/usr/lib/postgresql/*/bin", // Debian, Ubuntu
		"/usr/pgsql-*/bin",          // the PostgreSQL project's RPMs
		"/usr/lib/postgresql*/bin",  // SUSE
		"/usr/libexec/postgresql*",  // Alpine
		"/usr/local/pgsql/bin",      // built from source
	}
	for _, brew := range []string{"/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew"} {
		patterns = append(patterns, brew+"/opt/postgresql*/bin")
	}
	if prefix := os.Getenv("CONDA_PREFIX"); prefix != "" {
		patterns = append(patterns, filepath.Join(prefix, "bin"))
	}

	// scripts/lib.sh installs under these.
	tools := []string{"/opt/qtrace"}
	home, err := os.UserHomeDir()
	if data := os.Getenv("XDG_DATA_HOME"); data != "" {
		tools = append(tools, filepath.Join(data, "qtrace"))
	} else if err == nil {
		tools = append(tools, filepath.Join(home, ".local/share/qtrace"))
	}
	for _, dir := range tools {
		patterns = append(patterns, dir+"/postgresql-*/bin", dir+"/debian/usr/lib/postgresql/*/bin")
	}

	if err == nil {
		for _, conda := range []string{"micromamba", "miniforge3", "miniconda3", ".conda", ".local/share/mamba"} {
			patterns = append(patterns, filepath.Join(home, conda, "envs/*/bin"))
		}
	}
	return patterns
}

// serverDir reports whether dir holds a server. It follows links, since the
// server's other programs lie beside the real one.
func serverDir(dir string) (string, bool) {
	if !filepath.IsAbs(dir) {
		return "", false
	}
	server, err := exec.LookPath(filepath.Join(dir, "postgres"))
	if err != nil {
		return "", false
	}
	if server, err = filepath.EvalSymlinks(server); err != nil {
		return "", false
	}
	dir = filepath.Dir(server)
	_, err = exec.LookPath(filepath.Join(dir, "initdb"))
	return dir, err == nil
}

var lastNumber = regexp.MustCompile(`(\d+)(\.\d+)?\D*$`)

// versionIn is the major version in a folder's name, or zero.
func versionIn(dir string) int {
	match := lastNumber.FindStringSubmatch(dir)
	if match == nil {
		return 0
	}
	version, _ := strconv.Atoi(match[1])
	return version
}
