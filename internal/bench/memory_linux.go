package main

import (
	"os"
	"syscall"
)

// peakMemory returns a process's largest resident size, which counts the rings that it maps.
func peakMemory(state *os.ProcessState) float64 {
	return float64(state.SysUsage().(*syscall.Rusage).Maxrss) * 1024
}
