package oracle_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/analysis/memory"
	"github.com/qtrace/qtrace/internal/analysis/operators"
	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/run"
)

const memorySetup = `
create table m as select i, i * 7919 % 10007 k, md5(i::text) s from generate_series(1, 20000) i;
create table probe as select i * 3 i from generate_series(1, 3000) i;
create function churn(n int) returns int language plpgsql as $$
declare total int = 0;
begin
	for i in 1..n loop total = total + octet_length(repeat(repeat('x', 1000), 10 + i % 2)); end loop;
	return total;
end $$;
create function recover(n int) returns int language plpgsql as $$
begin
	for i in 1..n loop
		begin
			perform 1 / (octet_length(x) - 100000) from (select repeat(repeat('x', 1000), 100 + i - i) x offset 0) y;
		exception when division_by_zero then null;
		end;
	end loop;
	return n;
end $$`

const kB = 1024

// memoryCase holds one operator's peak, less EXPLAIN's figure, between two bounds in kB.
type memoryCase struct {
	name, settings, sql string
	node, field         string
	least, most         int64
	limit               uint64
}

func (c memoryCase) prelude() string {
	return "reset all; set max_parallel_workers_per_gather = 0; set hash_mem_multiplier = 2; set work_mem = '8MB'; " + c.settings + "; "
}

// docs/memory.md accounts for each range.
var memoryCases = []memoryCase{
	{"quicksort", "", "select * from m order by k offset 20000", "Sort", "Sort Space Used", 0, 8, 8 << 20},
	{"top-N", "", "select * from m order by k offset 1999 limit 1", "Sort", "Sort Space Used", 40, 60, 8 << 20},
	{"hash join", "set enable_mergejoin = off", "select count(s) from (select i from m union all select i from probe) p left join m using (i)", "Hash", "Peak Memory Usage", 0, 16, 16 << 20},
	{"hash join in batches", "set enable_mergejoin = off; set work_mem = '256kB'", "select count(m.s) from (select i from m union all select i from probe) p left join m using (i)", "Hash", "Peak Memory Usage", 0, 64, 512 << 10},
	{"HashAggregate", "set enable_sort = off", "select s, count(*) from m group by s offset 20000", "Aggregate", "Peak Memory Usage", 0, 16, 16 << 20},
	{"HashAggregate of arrays", "set enable_sort = off", "select i % 500, array_agg(s) from m group by 1 offset 500", "Aggregate", "Peak Memory Usage", 0, 16, 16 << 20},
	{"HashAggregate that spills", "set enable_sort = off; set work_mem = '512kB'", "select s, sum(i) from m group by s offset 20000", "Aggregate", "Peak Memory Usage", 0, 200, 1 << 20},
}

// memoryExplained returns the first node of a type in a statement's plan.
func memoryExplained(t *testing.T, db *database, c memoryCase) map[string]any {
	t.Helper()
	var plans []struct{ Plan map[string]any }
	must(t, json.Unmarshal([]byte(db.query(t, c.prelude()+"explain (analyze, format json) "+c.sql)[0][0]), &plans))
	for nodes := []any{plans[0].Plan}; len(nodes) > 0; nodes = nodes[1:] {
		node := nodes[0].(map[string]any)
		if node["Node Type"] == c.node {
			return node
		}
		children, _ := node["Plans"].([]any)
		nodes = append(nodes, children...)
	}
	t.Fatalf("%s: the plan has no %s", c.name, c.node)
	return nil
}

func memoryOf(t *testing.T, r traced, c memoryCase) memory.OperatorUsage {
	t.Helper()
	i := slices.IndexFunc(r.E.Operators, func(o operators.Operator) bool {
		return o.Type == c.node && r.E.Statement(o.Statement).Text == c.sql
	})
	if i < 0 {
		t.Fatalf("%s: the trace has no %s; %v", c.name, c.node, r.E.Notices)
	}
	return r.E.Memory.Operator(r.E.Operators[i].ID)
}

func memoryOfContext(s *memory.Summary, name string) memory.Usage {
	for _, x := range s.Contexts {
		if x.Name == name {
			return x.Usage
		}
	}
	return memory.Usage{}
}

// checkMemoryAddsUp holds that contexts, operators and nodes each divide the same bytes.
func checkMemoryAddsUp(t *testing.T, s *memory.Summary) {
	t.Helper()
	var byContext, byOperator, byNode uint64
	for _, x := range s.Contexts {
		byContext += x.Allocated
	}
	for _, o := range s.Operators {
		byOperator += o.Allocated
		if o.Peak > s.Peak || o.Peak > o.Allocated {
			t.Errorf("an operator's peak of %d is above the whole's %d, or the %d that it allocated", o.Peak, s.Peak, o.Allocated)
		}
	}
	for _, bytes := range s.NodeAllocated {
		byNode += bytes
	}
	if !s.Known || s.Missed != 0 || byContext != s.Allocated || byOperator != s.Allocated || byNode != s.Allocated {
		t.Errorf("allocated %d, but %d by context, %d by operator and %d by node; missed %d", s.Allocated, byContext, byOperator, byNode, s.Missed)
	}
}

func TestMemoryPeaksAgreeWithExplain(t *testing.T) {
	external := memoryCase{name: "external sort", settings: "set work_mem = '512kB'", sql: "select * from m order by -i offset 20000", node: "Sort"}
	eachServer(t, memorySetup, func(t *testing.T, db *database) {
		batch := ""
		for _, c := range append(slices.Clone(memoryCases), external) {
			batch += c.prelude() + c.sql + ";\n"
		}
		r := db.trace(t, batch)
		for _, c := range memoryCases {
			want, got := int64(memoryExplained(t, db, c)[c.field].(float64)), memoryOf(t, r, c)
			peak := int64((got.Peak + kB - 1) / kB)
			t.Logf("%s: %d kB, and %d by EXPLAIN", c.name, peak, want)
			if peak-want < c.least || peak-want > c.most {
				t.Errorf("%s: the difference is not %d to %d kB", c.name, c.least, c.most)
			}
			if got.Limit.Bytes != c.limit {
				t.Errorf("%s: the limit is %+v, not %d", c.name, got.Limit, c.limit)
			}
		}

		// EXPLAIN gives only the disk space of a sort that spilled, which it did on filling work_mem.
		if method := memoryExplained(t, db, external)["Sort Method"]; method != "external merge" {
			t.Errorf("the sort method is %v", method)
		}
		got := memoryOf(t, r, external)
		t.Logf("%s: %d kB", external.name, got.Peak/kB)
		if got.Limit.Bytes != 512*kB || got.Peak < 512*kB || got.Peak > (512+40)*kB {
			t.Errorf("an external sort peaked at %d against %+v", got.Peak, got.Limit)
		}

		s := &r.E.Memory
		checkMemoryAddsUp(t, s)
		if s.Retained > 16*kB {
			t.Errorf("%d bytes outlasted the statements", s.Retained)
		}
	})
}

// The server reports its own contexts while a cursor holds a sort, in the execution that is traced.
func TestMemoryAgreesWithTheServersContexts(t *testing.T) {
	eachServer(t, memorySetup+"; create table seen (bytes bigint)", func(t *testing.T, db *database) {
		r, err := db.run(t, run.Options{Request: engine.Request{Commit: true, NoWarmUp: true, Statement: `
			declare c cursor for select * from m order by k; fetch 1 from c;
			insert into seen select used_bytes from pg_backend_memory_contexts where name = 'Caller tuples'`}})
		must(t, err)
		var used int64
		must(t, json.Unmarshal([]byte(db.query(t, "table seen")[0][0]), &used))
		peak := int64(memoryOfContext(&r.E.Memory, "Caller tuples").Peak)
		t.Logf("%d bytes, and %d by the server", peak, used)
		// The server also counts the headers of the context and its blocks.
		if used < peak || used > peak+kB {
			t.Errorf("the sort's tuples take %d bytes, but %d by the server", peak, used)
		}
		if memoryOfContext(&r.E.Memory, "CacheMemoryContext").Allocated == 0 {
			t.Error("the catalog cache, which is older than the recording, has no name")
		}
	})
}

func TestMemoryIsFreedByResetsAndErrors(t *testing.T) {
	eachServer(t, memorySetup, func(t *testing.T, db *database) {
		s := &db.trace(t, "select churn(1000); select recover(50)").E.Memory
		t.Logf("loops: allocated %d, peak %d, retained %d", s.Allocated, s.Peak, s.Retained)
		checkMemoryAddsUp(t, s)
		if s.Allocated < 1000*10000+50*100000 || s.Peak < 100000 || s.Peak > 300*kB {
			t.Errorf("the loops allocated %d bytes, and held %d", s.Allocated, s.Peak)
		}

		r, err := db.run(t, run.Options{Request: engine.Request{NoWarmUp: true, Statement: "select 1 / (i - 20000) from m order by s"}})
		if err == nil || !strings.Contains(err.Error(), "division by zero") {
			t.Fatalf("the error is %v", err)
		}
		s = &r.E.Memory
		tuples := memoryOfContext(s, "Caller tuples")
		t.Logf("abort: peak %d, retained %d, tuples %d", s.Peak, s.Retained, tuples.Peak)
		// What is left is the caches that a new connection fills.
		if tuples.Peak < 20000*50 || s.Retained > 128*kB {
			t.Errorf("a sort held %d of %d bytes, and %d outlasted the error", tuples.Peak, s.Peak, s.Retained)
		}
	})
}

func TestMemoryOfWorkers(t *testing.T) {
	parallel := "set max_parallel_workers_per_gather = 2; set parallel_setup_cost = 0; set parallel_tuple_cost = 0; " +
		"set min_parallel_table_scan_size = 0; set enable_mergejoin = off"
	join := memoryCase{name: "parallel hash", settings: parallel, sql: "select count(a.s || b.s) from m a join m b using (i)", node: "Hash"}
	eachServer(t, memorySetup, func(t *testing.T, db *database) {
		node := memoryExplained(t, db, join)
		r := db.trace(t, join.prelude()+join.sql)
		want, got := uint64(node["Peak Memory Usage"].(float64))*kB, memoryOf(t, r, join)
		t.Logf("%d kB, %d shared, and %d by EXPLAIN; %d processes, peak %d", got.Peak/kB, got.SharedPeak/kB, want/kB, r.E.Memory.Processes, r.E.Memory.Peak/kB)
		// Each of up to three processes leaves a 32 kB chunk part filled, and they differ from run to run.
		if node["Parallel Aware"] != true || got.SharedPeak+96*kB < want || got.SharedPeak > want+96*kB || got.Peak < got.SharedPeak {
			t.Errorf("the table took %d bytes, %d of them shared, but %d by EXPLAIN", got.Peak, got.SharedPeak, want)
		}
		if r.E.Memory.Processes != len(r.Threads()) {
			t.Errorf("%d processes allocated, of %d", r.E.Memory.Processes, len(r.Threads()))
		}
		checkMemoryAddsUp(t, &r.E.Memory)
	})
}
