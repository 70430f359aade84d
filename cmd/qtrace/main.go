// Qtrace records every function call that a database query makes, and shows them.
package main

import (
	"os"

	"github.com/qtrace/qtrace/internal/cli"
)

func main() { os.Exit(cli.Main()) }
