// Command bench measures qtrace on the workload, beside uftrace in the same run.
// `make bench` runs it from the repository's root, on two of the servers in
// QTRACE_TEST_PG. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/engine/postgres"
	"github.com/qtrace/qtrace/internal/testenv"
)

var (
	qtrace     = flag.String("qtrace", "bin/qtrace", "the program to measure")
	runs       = flag.Int("runs", 5, "runs of each query, of which the median is shown")
	largeRuns  = flag.Int("large-runs", 3, "runs on ten times the rows; 0 leaves them out")
	peerRuns   = flag.Int("uftrace-runs", 1, "runs under uftrace, of which the best is shown; 0 leaves them out")
	queryNames = flag.String("queries", "q2-scan,q3-joins", "files in workload/")
)

// tenTimes multiplies the rows that the queries scan.
const tenTimes = `
INSERT INTO order_lines
SELECT order_id, line_no + 4 * copy, product_id, quantity, amount FROM order_lines, generate_series(1, 9) AS copy;
`

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := benchmark(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func benchmark(ctx context.Context) error {
	binDirs := filepath.SplitList(os.Getenv("QTRACE_TEST_PG"))
	if len(binDirs) == 0 || *runs < 1 {
		return errors.New("QTRACE_TEST_PG must list PostgreSQL's bin folders, and -runs be at least 1; run `make bench`")
	}
	dir, err := os.MkdirTemp("", "qtrace-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	servers, err := testenv.Identify(binDirs)
	if err != nil {
		return err
	}
	var results []result
	for _, server := range testenv.Extremes(servers) {
		more, err := benchmarkServer(ctx, server.BinDir, filepath.Join(dir, "bench.qtrace"))
		if err != nil {
			return err
		}
		results = append(results, more...)
	}
	return printResults(results)
}

func readWorkload(name string) (string, error) {
	sql, err := os.ReadFile(filepath.Join("workload", name+".sql"))
	return string(sql), err
}

func startCluster(ctx context.Context, binDir string, wrapper ...string) (*postgres.Cluster, error) {
	schema, err := readWorkload("schema")
	if err != nil {
		return nil, err
	}
	return postgres.StartCluster(ctx, postgres.ClusterOptions{
		BinDir: binDir, Wrapper: append(testenv.LoadFirst(binDir, schema), wrapper...),
		// Otherwise the larger tables' cost turns on the JIT compiler, where there is one.
		Settings: []engine.Setting{{Name: "jit", Value: "off"}},
	})
}

func benchmarkServer(ctx context.Context, binDir, output string) ([]result, error) {
	cluster, err := startCluster(ctx, binDir)
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	var results []result
	for _, scale := range []struct{ rows, runs int }{{1, *runs}, {10, *largeRuns}} {
		if scale.runs == 0 {
			continue
		}
		if scale.rows > 1 {
			if _, err := timeStatements(ctx, cluster, tenTimes, "VACUUM (FREEZE, ANALYZE) order_lines", "CHECKPOINT"); err != nil {
				return nil, err
			}
		}
		for name := range strings.SplitSeq(*queryNames, ",") {
			fmt.Fprintf(os.Stderr, "bench: %s on %d times the rows, with %s\n", name, scale.rows, binDir)
			r := result{query: name, scale: scale.rows}
			if r.sql, err = readWorkload(name); err == nil {
				err = r.measure(ctx, cluster, scale.runs, output)
			}
			if err == nil && scale.rows == 1 && *peerRuns > 0 {
				r.peer, err = measureUftrace(ctx, binDir, r.sql)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			results = append(results, r)
		}
	}
	return results, nil
}

func printResults(results []result) error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(w, "server\tquery\trows\tcalls\tnative ms\ttraced ms\tslowdown\trange\tns/call\tB/call\tto report s\treport ms\tone call ms\tpeak MB\tlosses\t")
	for _, r := range results {
		native, traced := r.median(func(s sample) float64 { return s.native }), r.median(func(s sample) float64 { return s.traced })
		calls, all := r.median(func(s sample) float64 { return s.calls }), r.sorted(func(s sample) float64 { return s.traced })
		fmt.Fprintf(w, "%s\t%s\t×%d\t%.1f M\t%.1f\t%.0f\t%.1f×\t%.1f–%.1f\t%.1f\t%.2f\t%.2f\t%.0f\t%.1f\t%.0f\t%d\t\n",
			r.server, r.query, r.scale, calls/1e6, native*1e3, traced*1e3, traced/native, all[0]/native, all[len(all)-1]/native,
			(traced-native)/calls*1e9,
			r.median(func(s sample) float64 { return s.bytes })/calls,
			r.median(func(s sample) float64 { return s.toReport }),
			r.median(func(s sample) float64 { return s.report })*1e3,
			r.median(func(s sample) float64 { return s.lookUp })*1e3,
			r.median(func(s sample) float64 { return s.memory })/1e6, r.losses)
	}
	if err := w.Flush(); err != nil {
		return err
	}
	fmt.Fprintln(w, "\nserver\tquery\twithout values ms\twith them\tfresh report s\tper 10 M calls\tits MB\t")
	for _, r := range results {
		if bare, fresh := r.median(func(s sample) float64 { return s.bare }), r.median(func(s sample) float64 { return s.fresh }); bare > 0 {
			fmt.Fprintf(w, "%s\t%s\t%.0f\t%.2f×\t%.2f\t%.2f\t%.0f\t\n", r.server, r.query, bare*1e3,
				r.median(func(s sample) float64 { return s.traced / s.bare }), fresh,
				fresh*1e7/r.median(func(s sample) float64 { return s.calls }), r.median(func(s sample) float64 { return s.freshMemory })/1e6)
		}
	}
	if err := w.Flush(); err != nil || *peerRuns == 0 {
		return err
	}
	fmt.Fprintln(w, "\nserver\tquery\tuftrace saw\tuftrace ms\tslowdown\tB/call\tqtrace is faster by\t")
	for _, r := range results {
		if p := r.peer; p.calls > 0 {
			fmt.Fprintf(w, "%s\t%s\t%.0f%%\t%.0f\t%.0f×\t%.0f\t%.1f×\t\n", r.server, r.query,
				100*p.calls/r.median(func(s sample) float64 { return s.calls }), p.traced*1e3,
				p.traced/r.median(func(s sample) float64 { return s.native }), p.bytes/p.calls,
				p.traced/r.median(func(s sample) float64 { return s.traced }))
		}
	}
	return w.Flush()
}
