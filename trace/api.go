// Package trace reads, writes and validates .qtrace files.
package trace

import (
	"errors"
	"io"
	"iter"
	"time"
)

var (
	ErrNotTrace = errors.New("not a qtrace file")
	ErrNoCall   = errors.New("no such call")
	errUnbuilt  = errors.New("the trace format is not built yet")
)

type (
	Writer       struct{}
	ThreadWriter struct{}
	Reader       struct{}
	Totals       struct {
		Calls, Instructions uint64
		Duration, Stalled   time.Duration
	}
	Filter struct {
		Functions []FunctionID
		Threads   []ThreadID
		From, To  time.Duration
		Value     *uint64
	}
)

func NewWriter(out io.Writer) *Writer             { return &Writer{} }
func (w *Writer) SetContext(Context)              {}
func (w *Writer) AddModule(Module) ModuleID       { return 0 }
func (w *Writer) AddFunction(Function) FunctionID { return 0 }
func (w *Writer) AddThread(Thread) *ThreadWriter  { return &ThreadWriter{} }
func (w *Writer) AddLoss(name string, n uint64)   {}
func (w *Writer) Cut(reason string)               {}
func (w *Writer) Size() int64                     { return 0 }
func (w *Writer) Err() error                      { return nil }
func (w *Writer) Close() error                    { return errUnbuilt }

func (t *ThreadWriter) Clock(now time.Duration, instructions uint64)                        {}
func (t *ThreadWriter) Stall(from, to time.Duration, instructions uint64)                   {}
func (t *ThreadWriter) Enter(f FunctionID, flags Flags, instructions uint64, args []uint64) {}
func (t *ThreadWriter) Return(instructions, result uint64)                                  {}
func (t *ThreadWriter) Leave(instructions uint64, how Flags)                                {}
func (t *ThreadWriter) Floats(known Registers, values *[MaxFloatArgs]uint64)                {}
func (t *ThreadWriter) Value(v Value)                                                       {}

func Open(path string) (*Reader, error)                        { return nil, errUnbuilt }
func (r *Reader) Close() error                                 { return nil }
func (r *Reader) Context() Context                             { return Context{} }
func (r *Reader) Modules() []Module                            { return nil }
func (r *Reader) Functions() []Function                        { return nil }
func (r *Reader) Threads() []Thread                            { return nil }
func (r *Reader) Losses() map[string]uint64                    { return nil }
func (r *Reader) Cut() string                                  { return "" }
func (r *Reader) Totals() Totals                               { return Totals{} }
func (r *Reader) Tree() ([]Node, error)                        { return nil, errUnbuilt }
func (r *Reader) Calls(Filter) iter.Seq2[*Call, error]         { return nil }
func (r *Reader) Call(CallID) (Call, error)                    { return Call{}, errUnbuilt }
func (r *Reader) CallAt(ThreadID, time.Duration) (Call, error) { return Call{}, errUnbuilt }
func Check(r *Reader) error                                    { return errUnbuilt }
