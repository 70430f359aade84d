// Command findpg lists the PostgreSQL installations that qtrace finds, a bin
// folder to a line, so that the set-up scripts look in the same places.
package main

import (
	"fmt"

	"github.com/qtrace/qtrace/internal/engine/postgres/pgbin"
)

func main() {
	for _, dir := range pgbin.Installed() {
		fmt.Println(dir)
	}
}
