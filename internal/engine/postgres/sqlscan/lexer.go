package sqlscan

import "strings"

// Tokens that stand for text which is never a keyword.
const (
	stringToken = "'"
	nameToken   = `"`
	numberToken = "0"
)

// lexer draws token boundaries where the server's own scanner does. On text
// that the server cannot scan they do not matter, as none of the batch runs.
type lexer struct {
	text string
	pos  int
	// backslashes says that they escape in plain strings too.
	backslashes bool
}

// next returns a word as written, a stand-in for a constant or quoted name, or
// one character of anything else. It returns "" at the end.
func (l *lexer) next() string {
	rest := l.text[l.pos:]
	if rest == "" {
		return ""
	}
	switch c := rest[0]; {
	case c == '\'':
		l.skipString(l.backslashes, true)
		return stringToken
	case c == '"':
		for l.pos < len(l.text) && l.text[l.pos] == '"' {
			l.pos++
			l.skipPast(`"`)
		}
		return nameToken
	case c == '$':
		if tag := dollarTag(rest); tag != "" {
			l.pos += len(tag)
			l.skipPast(tag)
			return stringToken
		}
	case isDigit(c):
		l.skipNumber()
		return numberToken
	case isLetter(c):
		return l.wordOrPrefixedString()
	}
	l.pos++
	return rest[:1]
}

func (l *lexer) wordOrPrefixedString() string {
	start := l.pos
	l.skipWhile(func(c byte) bool { return isLetter(c) || isDigit(c) || c == '$' })
	word, rest := l.text[start:l.pos], l.text[l.pos:]
	quoted := strings.HasPrefix(rest, "'")
	switch {
	case quoted && (word == "e" || word == "E"):
		l.skipString(true, true)
	case quoted && len(word) == 1 && strings.Contains("bBxX", word):
		l.skipString(false, false)
	case strings.HasPrefix(rest, "&'") && (word == "u" || word == "U"):
		l.pos++
		l.skipString(false, true)
	default:
		return word
	}
	return stringToken
}

func (l *lexer) skipString(backslashes, doubledQuotes bool) {
	for l.pos++; l.pos < len(l.text); l.pos++ {
		switch c := l.text[l.pos]; {
		case c == '\\' && backslashes, doubledQuotes && strings.HasPrefix(l.text[l.pos:], "''"):
			l.pos++
		case c == '\'':
			l.pos++
			if !l.stringContinues() {
				return
			}
		}
	}
	l.pos = len(l.text)
}

// stringContinues moves to the quote of a string that starts on a later line,
// which the server joins to the one just ended, under that one's rules.
func (l *lexer) stringContinues() bool {
	start := l.pos
	l.skipLineSpace()
	if strings.HasPrefix(l.text[l.pos:], "'") && strings.ContainsAny(l.text[start:l.pos], "\r\n") {
		return true
	}
	l.pos = start
	return false
}

func (l *lexer) skipNumber() {
	l.skipWhile(func(c byte) bool { return isDigit(c) || c == '.' })
	rest := l.text[l.pos:]
	if rest == "" || rest[0] != 'e' && rest[0] != 'E' {
		return
	}
	exponent := rest[1:]
	if exponent != "" && (exponent[0] == '+' || exponent[0] == '-') {
		exponent = exponent[1:]
	}
	if exponent != "" && isDigit(exponent[0]) {
		l.pos = len(l.text) - len(exponent)
		l.skipWhile(isDigit)
	}
}

// skipSpace skips white space and comments. It stops at a comment that never
// ends, so that the text is not taken to be empty and the server reports it.
func (l *lexer) skipSpace() {
	for l.skipLineSpace(); strings.HasPrefix(l.text[l.pos:], "/*"); l.skipLineSpace() {
		size := blockCommentSize(l.text[l.pos:])
		if size < 0 {
			l.text = l.text[:l.pos+1]
			return
		}
		l.pos += size
	}
}

func (l *lexer) skipLineSpace() {
	for {
		l.skipWhile(func(c byte) bool { return c == ' ' || c >= '\t' && c <= '\r' })
		if !strings.HasPrefix(l.text[l.pos:], "--") {
			return
		}
		l.skipWhile(func(c byte) bool { return c != '\n' && c != '\r' })
	}
}

func (l *lexer) skipWhile(match func(byte) bool) {
	for l.pos < len(l.text) && match(l.text[l.pos]) {
		l.pos++
	}
}

func (l *lexer) skipPast(end string) {
	_, rest, _ := strings.Cut(l.text[l.pos:], end)
	l.pos = len(l.text) - len(rest)
}

// blockCommentSize measures the comment that starts text, or is -1 if it never ends.
func blockCommentSize(text string) int {
	depth := 0
	for i := 0; i+1 < len(text); i++ {
		switch text[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			i++
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

// dollarTag returns the $tag$ that starts text, or "".
func dollarTag(text string) string {
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == '$':
			return text[:i+1]
		case !isLetter(c) && (i == 1 || !isDigit(c)):
			return ""
		}
	}
	return ""
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isLetter(c byte) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c == '_' || c >= 0x80
}
