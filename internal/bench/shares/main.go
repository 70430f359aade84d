// Command shares prints the share of a slow query's first finding beside the share
// that perf gives the same function on the untraced query, and a sleep's share
// beside its true one. Run it from the repository's root, with the right to use
// perf, for each PostgreSQL in QTRACE_TEST_PG. docs/findings.md has the method.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/engine/postgres"
)

var (
	qtrace = flag.String("qtrace", "bin/qtrace", "the program to measure")
	runs   = flag.Int("runs", 5, "traces of each query, of which the median and the range are shown")
)

// cases are the sleep and folders in workload/slow/, each with the function that is its cause.
var cases = [][2]string{{"collation", "varstrfastcmp_locale"}, {"detoast", "detoast_attr"}, {"sleep", "pg_sleep"}}

const (
	sleep      = 200 * time.Millisecond
	sleepSetup = "CREATE TABLE numbers AS SELECT generate_series(1, 1000000) AS n; VACUUM ANALYZE numbers;"
	sleepQuery = "SELECT pg_sleep(0.2), count(*) FROM numbers"
	row        = "%-12v %-10v %-22v %6v %9v %9v\n"
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := benchmark(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "shares:", err)
		os.Exit(1)
	}
}

func benchmark(ctx context.Context) error {
	binDirs := filepath.SplitList(os.Getenv("QTRACE_TEST_PG"))
	if len(binDirs) == 0 || *runs < 1 {
		return errors.New("QTRACE_TEST_PG must list PostgreSQL's bin folders, and -runs be at least 1")
	}
	dir, err := os.MkdirTemp("", "qtrace-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	fmt.Printf(row, "Server", "Case", "Function", "qtrace", "Range", "Reference")
	for _, binDir := range binDirs {
		for _, c := range cases {
			if err := compare(ctx, binDir, c[0], c[1], dir); err != nil {
				return fmt.Errorf("%s on %s: %w", c[0], binDir, err)
			}
		}
	}
	return nil
}

func readCase(name string) (setup, query string, err error) {
	if name == "sleep" {
		return sleepSetup, sleepQuery, nil
	}
	setupFile, setupErr := os.ReadFile(filepath.Join("workload/slow", name, "setup.sql"))
	queryFile, queryErr := os.ReadFile(filepath.Join("workload/slow", name, "query.sql"))
	return string(setupFile), string(queryFile), errors.Join(setupErr, queryErr)
}

func compare(ctx context.Context, binDir, name, function, dir string) error {
	setup, query, err := readCase(name)
	if err != nil {
		return err
	}
	cluster, err := postgres.StartCluster(ctx, postgres.ClusterOptions{
		BinDir: binDir, Setup: setup,
		Settings: []engine.Setting{{Name: "jit", Value: "off"}, {Name: "max_parallel_workers_per_gather", Value: "0"}},
	})
	if err != nil {
		return err
	}
	defer cluster.Close()
	path := filepath.Join(dir, "shares.qtrace")
	var first finding
	var shares []float64
	for range *runs {
		if first, err = firstFinding(ctx, cluster.DSN(), query, path); err != nil {
			return err
		}
		shares = append(shares, 100*first.Share)
	}
	slices.Sort(shares)

	server, err := postgres.NewServer(cluster.DSN())
	if err != nil {
		return err
	}
	conn, err := server.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	untraced := func() error { return conn.Exec(ctx, query).Close() }
	cause, err := locate(ctx, filepath.Join(binDir, "postgres"), function, first)
	if err != nil {
		return err
	}
	var reference float64
	if name == "sleep" {
		reference, err = sleepShare(untraced)
	} else {
		reference, err = perfShare(ctx, int(conn.PID()), untraced, cause, filepath.Join(dir, "perf.data"))
	}
	if err != nil {
		return err
	}
	version, _, _ := strings.Cut(conn.ParameterStatus("server_version"), " ")
	fmt.Printf(row, version, name, cause.name, fmt.Sprintf("%.0f%%", shares[len(shares)/2]),
		fmt.Sprintf("%.0f-%.0f%%", shares[0], shares[len(shares)-1]), fmt.Sprintf("%.0f%%", 100*reference))
	return nil
}

type finding struct {
	Share     float64
	Functions []string
}

func firstFinding(ctx context.Context, dsn, query, path string) (finding, error) {
	out, err := output(ctx, *qtrace, "run", "--dsn", dsn, "-c", query, "-o", path, "--json")
	if err != nil {
		return finding{}, err
	}
	var report struct{ Findings []finding }
	if err := json.Unmarshal(out, &report); err != nil || len(report.Findings) == 0 {
		return finding{}, errors.Join(errors.New("the report has no findings"), err)
	}
	return report.Findings[0], nil
}

// sleepShare is the sleep's part of the median untraced run.
func sleepShare(untraced func() error) (float64, error) {
	times := make([]time.Duration, 5)
	for i := range times {
		start := time.Now()
		if err := untraced(); err != nil {
			return 0, err
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	return float64(sleep) / float64(times[len(times)/2]), nil
}

func output(ctx context.Context, program string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}
