package view

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/qtrace/qtrace/internal/cli/text"
)

const (
	redrawEvery = 100 * time.Millisecond
	// A log gets a line this often, for as long as a step's counts change.
	logEvery = 5 * time.Second
	barWidth = 20
)

// Counter returns how many calls a step has dealt with, and of how many, or zero if unknown.
type Counter func() (done, total uint64)

// Progress shows the steps of a run: on a terminal as a line that is redrawn,
// and elsewhere as plain lines. Its methods may be called from any goroutine.
type Progress struct {
	out    io.Writer
	screen text.Screen

	mu      sync.Mutex
	step    string // empty between steps
	counter Counter
	began   time.Time
	logged  string
	ticker  *time.Timer
}

// NewProgress returns a display that writes to out.
func NewProgress(out io.Writer) *Progress {
	return &Progress{out: out, screen: text.ScreenOf(out)}
}

// Step ends the current step and begins another. counter may be nil.
func (p *Progress) Step(step string, counter Counter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end()
	p.step, p.counter, p.began = step, counter, time.Now()
	if p.onTerminal() {
		p.draw()
	} else {
		fmt.Fprintln(p.out, "qtrace: "+step)
	}
	p.schedule()
}

// End ends the current step, if there is one.
func (p *Progress) End() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end()
}

// Aside runs write, which writes whole lines to the same place, clear of the display.
func (p *Progress) Aside(write func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	write()
}

func (p *Progress) onTerminal() bool { return p.screen.Columns > 0 }

func (p *Progress) end() {
	if p.step == "" {
		return
	}
	p.ticker.Stop()
	if p.onTerminal() {
		p.erase()
		fmt.Fprintln(p.out, p.screen.Paint(text.Faint, p.status(false)+" ("+text.Duration(time.Since(p.began))+")"))
	} else {
		p.log()
	}
	p.step = ""
}

func (p *Progress) schedule() {
	interval := logEvery
	if p.onTerminal() {
		interval = redrawEvery
	}
	var ticker *time.Timer
	ticker = time.AfterFunc(interval, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.step == "" || p.ticker != ticker {
			return
		}
		if p.onTerminal() {
			p.draw()
		} else {
			p.log()
		}
		ticker.Reset(interval)
	})
	p.ticker = ticker
}

func (p *Progress) erase() {
	if p.onTerminal() && p.step != "" {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}

func (p *Progress) draw() {
	// A line that wrapped could not be redrawn.
	line := fmt.Sprintf("%s … %.1f s", p.status(true), time.Since(p.began).Seconds())
	fmt.Fprint(p.out, "\r"+text.Clip(line, p.screen.Columns-1)+"\x1b[K")
}

func (p *Progress) log() {
	if status := p.status(false); p.counter != nil && status != p.logged {
		p.logged = status
		fmt.Fprintln(p.out, "qtrace: "+status)
	}
}

func (p *Progress) status(withBar bool) string {
	if p.counter == nil {
		return p.step
	}
	done, total := p.counter()
	if total == 0 {
		return p.step + ": " + text.Plural(done, "call") + " so far"
	}
	if done >= total {
		return p.step + ": " + text.Plural(done, "call")
	}
	bar := ""
	if withBar {
		filled := int(done * barWidth / total)
		bar = strings.Repeat("█", filled) + strings.Repeat("░", barWidth-filled) + " "
	}
	return p.step + ": " + bar + text.Count(done) + " of " + text.Plural(total, "call")
}
