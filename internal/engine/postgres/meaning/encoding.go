package meaning

import (
	"cmp"

	"golang.org/x/text/encoding/charmap"

	"github.com/qtrace/qtrace/internal/engine"
)

// charmaps has the server encodings with one byte to a character, by PostgreSQL's names.
var charmaps = map[string]*charmap.Charmap{
	"LATIN1": charmap.ISO8859_1, "LATIN2": charmap.ISO8859_2, "LATIN3": charmap.ISO8859_3, "LATIN4": charmap.ISO8859_4,
	"LATIN5": charmap.ISO8859_9, "LATIN6": charmap.ISO8859_10, "LATIN7": charmap.ISO8859_13, "LATIN8": charmap.ISO8859_14,
	"LATIN9": charmap.ISO8859_15, "LATIN10": charmap.ISO8859_16, "ISO_8859_5": charmap.ISO8859_5, "ISO_8859_6": charmap.ISO8859_6,
	"ISO_8859_7": charmap.ISO8859_7, "ISO_8859_8": charmap.ISO8859_8, "KOI8R": charmap.KOI8R, "KOI8U": charmap.KOI8U,
	"WIN866": charmap.CodePage866, "WIN874": charmap.Windows874, "WIN1250": charmap.Windows1250, "WIN1251": charmap.Windows1251,
	"WIN1252": charmap.Windows1252, "WIN1253": charmap.Windows1253, "WIN1254": charmap.Windows1254, "WIN1255": charmap.Windows1255,
	"WIN1256": charmap.Windows1256, "WIN1257": charmap.Windows1257, "WIN1258": charmap.Windows1258,
}

// encoding is that of the text in a server's memory. Without a charmap, text is left as it is.
type encoding struct{ charmap *charmap.Charmap }

func (e encoding) decode(s string) string {
	if e.charmap == nil {
		return s
	}
	decoded, _ := e.charmap.NewDecoder().String(s)
	return decoded
}

func (e encoding) encode(s string) string {
	if e.charmap == nil {
		return s
	}
	encoded, _ := e.charmap.NewEncoder().String(s)
	return cmp.Or(encoded, s)
}

// text is Call.Text for a name that a user chose.
func (p *pass) text(c *engine.Call, name string) string {
	text := p.encoding.decode(string(c.Bytes(name)))
	if v := c.Value(name); v != nil && v.Truncated {
		text += "…"
	}
	return text
}
