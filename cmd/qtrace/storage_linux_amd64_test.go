package main

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/testenv"
)

func TestPagesAndLogOfAColdRun(t *testing.T) {
	u := newUser(t)
	u.write("setup.sql", "create table \"a\x1b\" as select 1 i; create table b as select generate_series(1, 1000) i; create index on b (i); vacuum analyze;")
	u.start("run", "--pg-bin", testenv.Postgres(t)[0].BinDir, "--setup", "setup.sql", "--cold", "--commit", "-o", "q", "--set", "work_mem=64kB",
		"-c", "update \"a\x1b\" set i = 2; select count(*) from b; delete from b where i = 500; select from generate_series(1, 5000)",
	).exits(0).prints("started cold", "no baseline")

	shown := u.start("pages", "q").exits(0).prints("public.b (table)", "public.b_i_idx (index)", "Hottest pages", "b/4", "Descents", "Function Scan").stdout.String()
	shown += u.start("wal", "q", "--limit", "1").exits(0).prints("Heap/HOT_UPDATE", "1 Update on a", "left out", "Transaction/COMMIT", "flushed").stdout.String()
	if strings.Contains(shown, "\x1b") {
		t.Errorf("an escape was printed:\n%q", shown)
	}

	type page struct {
		Relation, Fork                 string
		Block, Touches, Reads, Dirtied int
	}
	for _, filter := range [][]string{{"--relation", "public.b", "--operator", "4"}, {"--operator", "4"}} {
		pages := decode[[]page](u.start(append([]string{"pages", "q", "--json"}, filter...)...).exits(0))
		if len(pages) != 5 || pages[1] != (page{"b", "main", 1, 1, 1, 0}) {
			t.Errorf("with %s, the scan's pages are %+v", filter, pages)
		}
	}

	type record struct {
		LSN, Type string
		Text      string `json:"lsn_text"`
		Bytes     int
		Operator  *int
		Pages     []page
	}
	records := decode[[]record](u.start("wal", "q", "--json").exits(0))
	last := records[len(records)-1]
	lsn, err := strconv.ParseUint(last.LSN, 0, 64)
	if err != nil || last.Text != fmt.Sprintf("0/%X", lsn) || last.Type != "Transaction/COMMIT" || last.Operator != nil || last.Bytes == 0 {
		t.Errorf("the last record is %+v", last)
	}
	records = decode[[]record](u.start("wal", "q", "--json", "--relation", "b", "--limit", "1").exits(0))
	if len(records) != 1 || records[0].Type != "Heap/DELETE" || *records[0].Operator != 5 || records[0].Pages[0] != (page{Relation: "b", Fork: "main", Block: 2}) {
		t.Errorf("the records of b are %+v", records)
	}
	if flushes := decode[[]record](u.start("wal", "q", "--json", "--flushes").exits(0)); len(flushes) != 1 {
		t.Errorf("the flushes are %+v", flushes)
	}

	u.start("wal", "q", "--flushes").exits(0).prints("Up to", "0/")
	u.start("wal", "q", "--operator", "4").exits(0).prints("No record")
	u.start("pages", "q", "--relation", "c").exits(1).says(`no page of a relation "c"`, "b_i_idx")
	u.start("wal", "q", "--operator", "99").exits(1).says("no operator 99")
	u.start("wal", "q", "--flushes", "--relation", "b").exits(2)
}
