package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/engine/postgres"
)

// result is the measurements of one query on one server.
type result struct {
	server, query, sql string
	scale              int
	samples            []sample
	losses             uint64
	peer               sample
}

// sample is one run. Times are in seconds and sizes in bytes.
type sample struct {
	native, traced, calls, bytes     float64
	toReport, report, lookUp, memory float64
	// bare is traced with no values read. fresh is a report that cannot use the saved explanation.
	bare, fresh, freshMemory float64
}

func (r *result) sorted(figure func(sample) float64) []float64 {
	var values []float64
	for _, s := range r.samples {
		values = append(values, figure(s))
	}
	slices.Sort(values)
	return values
}

func (r *result) median(figure func(sample) float64) float64 {
	return r.sorted(figure)[len(r.samples)/2]
}

// measure interleaves untraced and traced runs.
func (r *result) measure(ctx context.Context, cluster *postgres.Cluster, runs int, output string) error {
	for range runs {
		// The baseline is a backend's best of three, which is less than the warm-up's time that qtrace reports.
		native, err := timeStatements(ctx, cluster, r.sql, r.sql, r.sql)
		if err != nil {
			return err
		}
		s := sample{native: slices.Min(native)}
		if r.scale == 1 {
			if err := r.trace(ctx, cluster, output, &s, "--no-values"); err != nil {
				return err
			}
			s.bare = s.traced
		}
		if err := r.trace(ctx, cluster, output, &s); err != nil {
			return err
		}
		if r.scale == 1 {
			if err := explainAfresh(ctx, output, &s); err != nil {
				return err
			}
		}
		if err := read(ctx, output, &s); err != nil {
			return err
		}
		r.samples = append(r.samples, s)
	}
	conn, err := cluster.Connect(ctx)
	if err != nil {
		return err
	}
	r.server, _, _ = strings.Cut(conn.ParameterStatus("server_version"), " ")
	return conn.Close(ctx)
}

// timeStatements runs statements in turn on one new connection.
func timeStatements(ctx context.Context, cluster *postgres.Cluster, statements ...string) ([]float64, error) {
	conn, err := cluster.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	var times []float64
	for _, sql := range statements {
		began := time.Now()
		if err := conn.Exec(ctx, sql).Close(); err != nil {
			return nil, err
		}
		times = append(times, time.Since(began).Seconds())
	}
	return times, nil
}

func (r *result) trace(ctx context.Context, cluster *postgres.Cluster, output string, s *sample, flags ...string) error {
	cmd := exec.CommandContext(ctx, *qtrace, append([]string{"run", "--dsn", cluster.DSN(), "-c", r.sql, "-o", output, "--json"}, flags...)...)
	var stdout, said bytes.Buffer
	cmd.Stdout = &stdout
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	// The query ends no sooner than its traced time after the step is announced.
	var recording time.Time
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if strings.HasSuffix(lines.Text(), ": "+string(engine.StepRecord)) {
			recording = time.Now()
		}
		fmt.Fprintln(&said, lines.Text())
	}
	if err := cmd.Wait(); err != nil || recording.IsZero() {
		return fmt.Errorf("qtrace run: %w\n%s", err, &said)
	}
	elapsed := time.Since(recording)
	var report struct {
		Calls  float64
		Traced time.Duration `json:"traced_ns"`
		Losses map[string]uint64
	}
	if err := json.Unmarshal(stdout.Bytes(), &report); err != nil {
		return err
	}
	for _, n := range report.Losses {
		r.losses += n
	}
	s.calls, s.traced, s.toReport = report.Calls, report.Traced.Seconds(), (elapsed - report.Traced).Seconds()
	s.memory = peakMemory(cmd.ProcessState)
	return nil
}

// explainAfresh times a report as it is on a trace that another build saved.
func explainAfresh(ctx context.Context, path string, s *sample) error {
	profile := path + ".json"
	if err := os.WriteFile(profile, []byte("{}"), 0o600); err != nil {
		return err
	}
	cmd, began := exec.CommandContext(ctx, *qtrace, "report", path, "--profile", profile), time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("qtrace report: %w\n%s", err, out)
	}
	s.fresh, s.freshMemory = time.Since(began).Seconds(), peakMemory(cmd.ProcessState)
	return nil
}

// read times the reading commands on a saved trace, process start included.
func read(ctx context.Context, path string, s *sample) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	s.bytes = float64(info.Size())
	timed := func(args ...string) float64 {
		began := time.Now()
		if out, failed := exec.CommandContext(ctx, *qtrace, args...).CombinedOutput(); failed != nil {
			err = fmt.Errorf("qtrace %s: %w\n%s", args, failed, out)
		}
		return time.Since(began).Seconds()
	}
	s.report = timed("report", path)
	random := rand.New(rand.NewPCG(1, uint64(info.Size())))
	for range 5 { // the slowest of ten
		id := strconv.Itoa(1 + random.IntN(int(s.calls)))
		at := time.Duration((0.2 + 0.7*random.Float64()) * s.traced * float64(time.Second))
		s.lookUp = max(s.lookUp, timed("calls", path, "--id", id), timed("calls", path, "--at", at.String()))
	}
	return err
}
