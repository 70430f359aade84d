//go:build !windows

package text

import "os"

func enableEscapes(*os.File) bool { return true }
