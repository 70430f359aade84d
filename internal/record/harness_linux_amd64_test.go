package record_test

import (
	"bufio"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/qtrace/qtrace/internal/record"
	"github.com/qtrace/qtrace/internal/testenv"
	"github.com/qtrace/qtrace/trace"
)

// fixtureBuild is one way to compile testdata/fixtures.
type fixtureBuild struct {
	compiler, flags string
	stripped        bool
}

func (b fixtureBuild) String() string {
	name, _, _ := strings.Cut(b.compiler+b.flags, " -Wl")
	if b.stripped {
		name += "-stripped"
	}
	return strings.ReplaceAll(name, " ", "")
}

// fixture is the compiled program.
type fixture struct {
	fixtureBuild
	path, cacheDir string
	// names holds the executable's functions by offset, from before it was stripped.
	names map[uint64]string
	// makesTailCalls says that the compiler turned the call in may_jump into a jump.
	makesTailCalls bool
}

func (b fixtureBuild) compile(t *testing.T) *fixture {
	t.Helper()
	dir := t.TempDir()
	f := &fixture{fixtureBuild: b, path: filepath.Join(dir, "fixture"), cacheDir: t.TempDir()}
	run := func(tool string, args ...string) string {
		out, err := exec.CommandContext(t.Context(), testenv.Tool(t, tool), args...).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", tool, err, out)
		}
		return string(out)
	}
	// The C library's functions must be called as written, whatever the distribution's defaults.
	flags := strings.Fields("-fno-builtin -D__NO_INLINE__ -U_FORTIFY_SOURCE -fno-stack-protector -pthread " + b.flags)
	libraryFlags := slices.DeleteFunc(slices.Clone(flags), func(flag string) bool { return strings.HasSuffix(flag, "no-pie") })
	run(b.compiler, append(libraryFlags, "-shared", "-fPIC", "testdata/fixtures/library/part.c", "-o", filepath.Join(dir, "libpart.so"))...)
	sources, _ := filepath.Glob("testdata/fixtures/*.[cS]")
	run(b.compiler, slices.Concat(flags, sources,
		[]string{"-o", f.path, "-L" + dir, "-lpart", "-lm", "-Wl,-rpath,$ORIGIN,--export-dynamic-symbol=read_*"})...)
	f.names = functionsByOffset(t, f.path)
	f.makesTailCalls = strings.Contains(run("objdump", "--disassemble=may_jump", f.path), "\tjmp ")
	if b.stripped {
		run("strip", f.path)
	}
	return f
}

func functionsByOffset(t *testing.T, path string) map[uint64]string {
	t.Helper()
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	base := file.Progs[slices.IndexFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD })].Vaddr
	names := map[uint64]string{}
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Section != elf.SHN_UNDEF {
			names[s.Value-base] = s.Name
		}
	}
	return names
}

// sourceName undoes stripping: it turns fixture+0x1f0 into the function's name.
func (f *fixture) sourceName(name string) string {
	offset, nameless := strings.CutPrefix(name, "fixture+")
	if n, err := strconv.ParseUint(offset, 0, 64); f.stripped && nameless && err == nil && f.names[n] != "" {
		return f.names[n]
	}
	return name
}

// fixtureDeadline ends a fixture that hangs.
const fixtureDeadline = 60 * time.Second

func (f *fixture) runUntraced(t *testing.T, scenario string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), fixtureDeadline)
	defer cancel()
	out, err := exec.CommandContext(ctx, f.path, scenario).CombinedOutput()
	if err != nil {
		t.Fatalf("untraced: %v\n%s", err, out)
	}
	return string(out)
}

// fixtureProcess is a running fixture. It says "ready", runs its scenario on a
// line of input, says "done", and exits when its input ends.
type fixtureProcess struct {
	cmd    *exec.Cmd
	helper *record.Helper
	input  *os.File
	output *bufio.Reader
	said   strings.Builder
}

func (f *fixture) launch(t *testing.T, scenario string) *fixtureProcess {
	t.Helper()
	pipe := func() (r, w *os.File) {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		return r, w
	}
	stdin, input := pipe()
	output, stdout := pipe()
	defer stdin.Close()
	defer stdout.Close()
	t.Cleanup(func() {
		input.Close()
		output.Close()
	})
	if err := output.SetReadDeadline(time.Now().Add(fixtureDeadline)); err != nil {
		t.Fatal(err)
	}
	p := &fixtureProcess{cmd: exec.Command(f.path, scenario), input: input, output: bufio.NewReader(output)}
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = stdin, stdout, stdout
	var err error
	if p.helper, err = record.Launch(p.cmd); err != nil {
		t.Fatal(err)
	}
	return p
}

// await reads up to a line that begins with word, and returns the rest of that line.
func (p *fixtureProcess) await(word string) (string, error) {
	for {
		line, err := p.output.ReadString('\n')
		if rest, ok := strings.CutPrefix(line, word); ok {
			return strings.TrimSpace(rest), nil
		}
		p.said.WriteString(line)
		if err != nil {
			return "", fmt.Errorf("the fixture never said %q: %w", word, err)
		}
	}
}

// recordScenario records from "ready" to "done".
func (p *fixtureProcess) recordScenario(ctx context.Context, pid int, w *trace.Writer, o record.Options) (err error) {
	o.Helper = p.helper
	recording, err := record.Prepare(ctx, pid, w, o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, recording.Finish(ctx)) }()
	if err := recording.Start(); err != nil {
		return err
	}
	if _, err := io.WriteString(p.input, "go\n"); err != nil {
		return err
	}
	if _, err := p.await("done"); err != nil {
		return err
	}
	return recording.Stop()
}

// record runs a scenario under the recorder, and returns its output and its checked trace.
func (f *fixture) record(t *testing.T, scenario string, o record.Options) (string, *trace.Reader) {
	t.Helper()
	o.CacheDir, o.SpoolDir = f.cacheDir, t.TempDir()
	out, err := os.Create(filepath.Join(o.SpoolDir, "fixture.qtrace"))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()

	p := f.launch(t, scenario)
	pidText, err := p.await("ready")
	pid, _ := strconv.Atoi(pidText)
	if err != nil || pid <= 0 {
		t.Fatalf("%v\n%s", err, &p.said)
	}
	w := trace.NewWriter(out)
	err = p.recordScenario(t.Context(), pid, w, o)
	p.input.Close()
	_, exitErr := p.await("exiting")
	if errors.Is(exitErr, os.ErrDeadlineExceeded) {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it hangs, and the test has failed anyway
	}
	if err := errors.Join(err, exitErr, p.cmd.Wait(), w.Close()); err != nil {
		t.Fatalf("%v\n%s", err, &p.said)
	}

	r, err := trace.Open(out.Name())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	if err := trace.Check(r); err != nil {
		t.Error(err)
	}
	if r.Cut() != "" {
		t.Errorf("the trace is cut: %s", r.Cut())
	}
	return p.said.String(), r
}

// readNotes returns the values that a fixture showed and the calls that it counted,
// and fails the test for each of its expectations that did not hold.
func readNotes(t *testing.T, run, output string) (values []string, called map[string]int) {
	t.Helper()
	called = map[string]int{}
	for line := range strings.Lines(output) {
		switch words := strings.Fields(line); words[0] {
		case "ready", "done", "exiting":
		case "called":
			called[words[1]], _ = strconv.Atoi(words[2])
		case "failed":
			t.Errorf("%s: %s", run, line)
		default:
			values = append(values, line)
		}
	}
	return values, called
}
