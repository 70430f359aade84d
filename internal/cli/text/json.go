package text

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"
)

// JSON encodes v on one line. Beyond what JSON demands, it escapes all that Safe does.
func JSON(v any) ([]byte, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return nil, err
	}
	out := make([]byte, 0, encoded.Len())
	for _, r := range string(bytes.TrimSpace(encoded.Bytes())) {
		out = appendJSONRune(out, r)
	}
	return out, nil
}

// AppendJSONString appends s as JSON would encode it.
func AppendJSONString(out []byte, s string) []byte {
	out = append(out, '"')
	for _, r := range s {
		if r == '"' || r == '\\' {
			out = append(out, '\\')
		}
		out = appendJSONRune(out, r)
	}
	return append(out, '"')
}

func appendJSONRune(out []byte, r rune) []byte {
	if acts(r) { // all of which fit in 16 bits
		return fmt.Appendf(out, `\u%04x`, r)
	}
	return utf8.AppendRune(out, r)
}
