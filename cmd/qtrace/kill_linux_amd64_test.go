package main

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/qtrace/qtrace/internal/engine/postgres"
	"github.com/qtrace/qtrace/internal/testenv"
)

func TestServerSurvivesOneHundredKills(t *testing.T) {
	testenv.Ptrace(t)
	eachInstallation(t, func(t *testing.T, binDir string) {
		t.Parallel()
		cluster, err := postgres.StartCluster(t.Context(), postgres.ClusterOptions{BinDir: binDir, Setup: workload(t, "schema")})
		must(t, err)
		defer cluster.Close()
		// This connection would not survive a restart.
		witness, err := cluster.Connect(t.Context())
		must(t, err)
		defer witness.Close(t.Context())
		const question = "select sum(on_hand) from stock"
		want := ask(t, cluster.Server, question)

		c := &client{newUser(t), cluster}
		update := []string{"-c", workload(t, "q5-update") + workload(t, "q4-loop")}
		c.run(update...).exits(0) // fills the cache
		began := time.Now()
		c.run(update...).exits(0)
		whole := time.Since(began)

		random := rand.New(rand.NewPCG(9, 100))
		recording := 0
		for i := range 100 {
			p := c.run(update...)
			delay := time.Duration(random.Float64() * float64(whole))
			// Most of a run is getting ready, so half of the moments are drawn from the rest.
			if i%2 == 1 {
				eventually(t, "the recording begins", func() bool { return strings.Contains(p.stderr.String(), "recording\n") })
				delay /= 8
			}
			time.Sleep(delay)
			_ = p.Process.Kill() // it may just have finished
			if p.Wait() != nil && strings.Contains(p.stderr.String(), "recording\n") && !strings.Contains(p.stderr.String(), "rolling back") {
				recording++
			}
			results, err := witness.Exec(t.Context(), question).ReadAll()
			if err != nil || string(results[0].Rows[0][0]) != want {
				t.Fatalf("after kill %d: %v, %v; want %s\n%s", i, results, err, want, cluster.Log())
			}
		}
		t.Logf("%d kills came during the recording itself", recording)
		eventually(t, "the killed runs' backends have gone", func() bool {
			return ask(t, cluster.Server, "select count(*) from pg_stat_activity where backend_type = 'client backend'") == "2"
		})
		if files := list(c.dir); recording == 0 || len(files) != 1 {
			t.Errorf("no kill came during a recording, or there is more than the one trace: %q", files)
		}
		c.report("out")
	})
}
