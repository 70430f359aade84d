package main

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// perfShare returns the part of perf's samples of a backend that have a function
// on their stack, while the backend runs a query over and over.
func perfShare(ctx context.Context, pid int, untraced func() error, function code, data string) (float64, error) {
	err := untraced()
	recorded := make(chan error, 1)
	go func() {
		_, err := output(ctx, "perf", "record", "-N", "-e", "cpu-clock", "-F", "499", "--call-graph", "dwarf,8192",
			"-o", data, "-p", strconv.Itoa(pid), "--", "sleep", "3")
		recorded <- err
	}()
	for len(recorded) == 0 && err == nil {
		err = untraced()
	}
	if err := errors.Join(err, <-recorded); err != nil {
		return 0, err
	}
	stacks, err := output(ctx, "perf", "script", "-i", data, "-F", "ip,dso", "--no-inline")
	if err != nil {
		return 0, err
	}
	var samples, hits float64
	for stack := range strings.SplitSeq(strings.TrimSpace(string(stacks)), "\n\n") {
		samples++
		for frame := range strings.Lines(stack) {
			var offset uint64
			if _, err := fmt.Sscanf(frame, "%x", &offset); err == nil && strings.Contains(frame, "/postgres)") && offset >= function.from && offset < function.to {
				hits++
				break
			}
		}
	}
	if hits == 0 {
		return 0, fmt.Errorf("none of perf's %.0f samples is in %s", samples, function.name)
	}
	return hits / samples, nil
}

// code is where a function lies in the server's file.
type code struct {
	name     string
	from, to uint64
}

// locate finds a function by its symbol. Where that was stripped, it takes the
// finding's nameless function, whose end the unwind data gives.
func locate(ctx context.Context, executable, function string, found finding) (code, error) {
	file, err := elf.Open(executable)
	if err != nil {
		return code{}, err
	}
	defer file.Close()
	all, _ := file.Symbols()
	exported, _ := file.DynamicSymbols()
	for _, s := range append(all, exported...) {
		if name, _, _ := strings.Cut(s.Name, "."); name == function && !strings.HasSuffix(s.Name, ".cold") {
			return code{name, s.Value, s.Value + s.Size}, nil
		}
	}
	frames, err := output(ctx, "readelf", "--debug-dump=frames", "--debug-dump=no-follow-links", executable)
	if err != nil {
		return code{}, err
	}
	for _, name := range found.Functions {
		c := code{name: name}
		if _, err := fmt.Sscanf(name, "postgres+0x%x", &c.from); err == nil {
			_, end, _ := strings.Cut(string(frames), fmt.Sprintf("pc=%016x..", c.from))
			_, err = fmt.Sscanf(end, "%x", &c.to)
			return c, err
		}
	}
	return code{}, fmt.Errorf("%s has no symbol, and the first finding has no nameless function", function)
}
