package meaning

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/testenv"
)

// The oracle tests compare the records that a statement can make. This covers the spelling of the rest.
func TestRecordTypesAreWaldumps(t *testing.T) {
	for _, server := range testenv.EveryPostgres(t) {
		waldump := filepath.Join(server.BinDir, "pg_waldump")
		program, err := os.ReadFile(waldump)
		if err != nil {
			t.Fatal(err)
		}
		listed, err := exec.Command(waldump, "--rmgr=list").Output()
		if err != nil {
			t.Fatal(err)
		}
		for id, manager := range strings.Fields(string(listed)) {
			for info := 0; info <= 0x70; info += 0x10 {
				got, name, _ := strings.Cut(recordType(server.Major, byte(id), byte(info)), "/")
				if got != manager || !strings.HasPrefix(name, "UNKNOWN") && !bytes.Contains(program, []byte(name+"\x00")) {
					t.Errorf("%s: %s has no type %s/%s", server.Name, manager, got, name)
				}
			}
		}
	}
	if got := recordType(18, 128, 0x31); got != "custom128/UNKNOWN (30)" {
		t.Errorf("an extension's record is %q", got)
	}
}
