package text

import (
	"io"
	"os"

	"golang.org/x/term"
)

// Style is a way to set text apart: the parameters of an ANSI escape.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Screen is what the destination of some text can do. The zero Screen is a file or pipe.
type Screen struct {
	// Columns is the width of a terminal that understands escapes, or zero.
	Columns int
	Colour  bool
}

// ScreenOf examines w, and honours NO_COLOR and TERM=dumb.
func ScreenOf(w io.Writer) Screen {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" || !enableEscapes(file) {
		return Screen{}
	}
	columns, _, err := term.GetSize(int(file.Fd()))
	if err != nil || columns <= 0 {
		columns = 80
	}
	return Screen{Columns: columns, Colour: os.Getenv("NO_COLOR") == ""}
}

// Paint returns s in a style, if the screen has colour.
func (screen Screen) Paint(style Style, s string) string {
	if !screen.Colour || style == Plain || s == "" {
		return s
	}
	return "\x1b[" + string(style) + "m" + s + "\x1b[0m"
}
