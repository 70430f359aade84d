package trace_test

import (
	"fmt"
	"log"
	"os"
	"time"

	"github.com/qtrace/qtrace/trace"
)

func Example() {
	file, err := os.CreateTemp("", "*.qtrace")
	if err != nil {
		log.Fatal(err)
	}
	defer os.Remove(file.Name())
	defer file.Close()

	w := trace.NewWriter(file)
	program := w.AddModule(trace.Module{Name: "calculator", Recorded: true})
	main := w.AddFunction(trace.Function{Name: "main", Module: program})
	square := w.AddFunction(trace.Function{Name: "square", Module: program, Args: 0b1})
	thread := w.AddThread(trace.Thread{Name: "main"})
	thread.Clock(0, 0)
	thread.Enter(main, 0, 0, nil)
	thread.Enter(square, 0, 20, []uint64{12})
	thread.Return(50, 144)
	thread.Return(100, 0)
	thread.Clock(time.Microsecond, 100)
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}

	r, err := trace.Open(file.Name())
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	if err := trace.Check(r); err != nil {
		log.Fatal(err)
	}
	for call, err := range r.Calls(trace.Filter{Functions: []trace.FunctionID{square}}) {
		if err != nil {
			log.Fatal(err)
		}
		name := r.Functions()[call.Function].Name
		fmt.Printf("%s(%d) = %d, from %v to %v\n", name, call.Args[0], call.Result, call.Start, call.End)
	}
	// Output: square(12) = 144, from 200ns to 500ns
}
