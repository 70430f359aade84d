//go:build !linux

package main

import "os"

// peakMemory is never reached here, since recording fails first.
func peakMemory(*os.ProcessState) float64 { return 0 }
