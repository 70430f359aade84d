package postgres

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

func (r *run) note(format string, args ...any) {
	r.outcome.Notes = append(r.outcome.Notes, fmt.Sprintf(format, args...))
}

// addNotes says, once the recording is over, what it could not see.
func (r *run) addNotes(ctx context.Context, statement query, succeeded bool) {
	if statement.parts != nil {
		r.note("The statements were sent one at a time, since one of them cannot run in a transaction.")
	}
	if !r.conn.IsClosed() {
		r.noteModules()
	}
	if succeeded && r.plansWorkers(ctx, statement) {
		r.note("The plan is parallel, and only the leader was recorded; --set max_parallel_workers_per_gather=0 keeps all the work in it.")
	}
}

func (r *run) noteModules() {
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", r.conn.PID()))
	var modules []string
	for line := range strings.Lines(string(maps)) {
		if _, file, ok := strings.Cut(line, " /"); ok && isServerModule(strings.TrimSpace(file)) {
			modules = append(modules, path.Base(strings.TrimSpace(file)))
		}
	}
	slices.Sort(modules)
	modules = slices.Compact(modules)
	if at := slices.Index(modules, "llvmjit.so"); at >= 0 {
		modules = slices.Delete(modules, at, at+1)
		r.note("The JIT compiler was loaded, and the code that it makes shows as single calls; --set jit=off shows that work in full.")
	}
	if len(modules) > 0 {
		r.note("The backend had loaded %s; a call into a module that was not recorded shows as one call, with only its callbacks beneath it.", strings.Join(modules, ", "))
	}
}

// isRecordedModule leaves out the JIT compiler, whose work is all in LLVM.
func isRecordedModule(file string) bool {
	return isServerModule(file) && path.Base(file) != "llvmjit.so"
}

// isServerModule tells a language or extension from the system's libraries and their plug-ins.
func isServerModule(file string) bool {
	dir, name := path.Split(file)
	startsName := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	inDir := func(part string) bool { return strings.Contains(dir, part) }
	return strings.HasSuffix(name, ".so") && !slices.ContainsFunc([]string{"lib", "ld-", "vgpreload"}, startsName) &&
		!slices.ContainsFunc([]string{"/gconv/", "/ossl-modules/", "/security/", "/python", "/perl"}, inDir)
}

// plansWorkers asks for the plan of a lone query. It is only for a note, so it
// is given little time and any failure means no.
func (r *run) plansWorkers(ctx context.Context, statement query) bool {
	if len(r.batch.statements) > 1 || !r.batch.hasCommand("SELECT", "WITH", "TABLE", "(") {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	plan, _ := r.ask(ctx, "EXPLAIN "+statement.text, r.request.Params...)
	return slices.ContainsFunc(plan, func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "Workers Planned:") })
}
