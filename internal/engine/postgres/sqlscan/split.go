// Package sqlscan splits PostgreSQL's SQL into statements, and says how each
// one bears on the transaction around it.
package sqlscan

import "strings"

// Statement is one statement of a batch.
type Statement struct {
	// Start and End are its byte offsets in the batch, with its semicolon.
	Start, End int
	Kind       Kind
	// Command is its first keyword in capitals or, unless it is Ordinary, the
	// words that make it so.
	Command string
}

// Split returns the statements of a batch, leaving out empty ones.
// standardStrings is the connection's standard_conforming_strings.
func Split(batch string, standardStrings bool) []Statement {
	l := &lexer{text: batch, backslashes: !standardStrings}
	var statements []Statement
	for l.skipSpace(); l.pos < len(l.text); l.skipSpace() {
		start := l.pos
		if words := l.statement(); len(words) > 0 {
			kind, command := classify(words)
			end := l.pos
			if end == len(l.text) {
				end = len(batch)
			}
			statements = append(statements, Statement{Start: start, End: end, Kind: kind, Command: command})
		}
	}
	return statements
}

// maxWords is more than any statement's kind depends on.
const maxWords = 32

// statement moves past the next statement, and returns its first tokens outside
// parentheses, in capitals. Each group in parentheses is one "(".
func (l *lexer) statement() words {
	var (
		found    words
		depth    int  // a rule's actions have semicolons in parentheses
		inBody   bool // so has BEGIN ATOMIC … END
		previous string
	)
	for ; l.pos < len(l.text); l.skipSpace() {
		token := l.next()
		if depth == 0 {
			switch {
			case token == ";" && !inBody:
				return found
			case isKeyword(token, "ATOMIC") && isKeyword(previous, "BEGIN") && !inBody && found.createRoutine():
				inBody, token = true, ";"
			case isKeyword(token, "END") && previous == ";":
				inBody = false // the END of a CASE never starts a statement
			}
		}
		// REINDEX alone has an option in parentheses that matters.
		if len(found) < maxWords && (depth == 0 || found[0] == "REINDEX") {
			found = append(found, upperASCII(token))
		}
		if token == "(" {
			depth++
		} else if token == ")" && depth > 0 {
			depth--
		}
		previous = token
	}
	return found
}

func isKeyword(token, keyword string) bool {
	return len(token) == len(keyword) && strings.EqualFold(token, keyword)
}

// upperASCII folds as the server does: Unicode's rules would make keywords of some names.
func upperASCII(token string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' {
			return r - 'a' + 'A'
		}
		return r
	}, token)
}
