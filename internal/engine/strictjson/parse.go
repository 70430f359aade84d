package strictjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"
)

// node is a value in a document.
type node struct {
	parent *node
	// key and keyAt are set for a member of an object, and index for an item of a list.
	key          string
	keyAt, index int
	start, end   int
	children     []*node
}

// parser reads a document's structure. encoding/json keeps no places.
type parser struct {
	*Document
	at int
}

func (d *Document) parse() error {
	p := parser{Document: d}
	if p.skipSpace(); p.at == len(d.text) {
		return d.errorAt(0, d.root, "the file is empty; the least that it may hold is {}")
	}
	if err := p.value(d.root, 1); err != nil {
		return err
	}
	if p.skipSpace(); p.at < len(d.text) {
		return d.errorAt(p.at, d.root, "there is more after the end; remove it, or look for a bracket too many above")
	}
	return nil
}

func (p *parser) skipSpace() { p.at = len(p.text) - len(bytes.TrimLeft(p.text[p.at:], " \t\r\n")) }

func (p *parser) sees(c byte) bool {
	p.skipSpace()
	return p.at < len(p.text) && p.text[p.at] == c
}

func (p *parser) takes(c byte) bool {
	if !p.sees(c) {
		return false
	}
	p.at++
	return true
}

func (p *parser) value(n *node, depth int) (err error) {
	p.skipSpace()
	n.start = p.at
	switch {
	case depth > MaxDepth:
		return p.errorAt(p.at, p.root, "it is nested more than %d levels deep; close the brackets before this", MaxDepth)
	case p.takes('{'):
		err = p.children(n, '}', depth)
	case p.takes('['):
		err = p.children(n, ']', depth)
	case p.sees('"'):
		_, err = p.quoted(n)
	default:
		if word := p.word(); json.Valid(word) {
			p.at += len(word)
		} else {
			err = p.unexpected(n, "a value, such as a number or text in double quotes")
		}
	}
	n.end = p.at
	return err
}

func (p *parser) children(n *node, closing byte, depth int) error {
	for !p.takes(closing) {
		if len(n.children) > 0 {
			comma := p.at
			if !p.takes(',') {
				return p.unexpected(n, fmt.Sprintf("a comma or %c", closing))
			}
			if p.sees(closing) {
				return p.errorAt(comma, n, "a comma comes before %c; remove it", closing)
			}
		}
		child := &node{parent: n, index: len(n.children)}
		if closing == '}' {
			if err := p.key(child); err != nil {
				return err
			}
		}
		n.children = append(n.children, child)
		if err := p.value(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) key(member *node) (err error) {
	if !p.sees('"') {
		return p.unexpected(member.parent, "a key in double quotes")
	}
	member.keyAt = p.at
	if member.key, err = p.quoted(member.parent); err == nil && !p.takes(':') {
		err = p.unexpected(member, "a colon")
	}
	return err
}

// quoted reads a string.
func (p *parser) quoted(within *node) (string, error) {
	start := p.at
	for p.at++; p.at < len(p.text) && p.text[p.at] != '\n'; p.at++ {
		switch p.text[p.at] {
		case '\\':
			p.at++
		case '"':
			p.at++
			s, ok := unquote(p.text[start:p.at])
			if !ok {
				return "", p.errorAt(start, within, `this text has a bad escape or a control character; write \\ for a backslash and \t for a tab`)
			}
			return s, nil
		}
	}
	return "", p.errorAt(start, within, "this text has no end; close it with a double quote on the same line")
}

func unquote(quoted []byte) (string, bool) {
	if !bytes.ContainsFunc(quoted, func(r rune) bool { return r == '\\' || r < ' ' || r == utf8.RuneError }) {
		return string(quoted[1 : len(quoted)-1]), true
	}
	var s string
	err := json.Unmarshal(quoted, &s)
	return s, err == nil
}

// word returns what comes before the next space or punctuation.
func (p *parser) word() []byte {
	rest := p.text[p.at:]
	if end := bytes.IndexAny(rest, " \t\r\n,:[]{}\""); end >= 0 {
		return rest[:end]
	}
	return rest
}

func (p *parser) unexpected(within *node, expected string) error {
	if p.at == len(p.text) {
		return p.errorAt(p.at, within, "the file ends too soon; expected %s", expected)
	}
	found := string(p.word())
	switch {
	case found == "":
		found = string(p.text[p.at])
	case strings.HasPrefix(found, "//"), strings.HasPrefix(found, "/*"), found[0] == '#':
		return p.errorAt(p.at, within, "JSON has no comments; remove this one")
	}
	return p.errorAt(p.at, within, "found %.40q; expected %s", found, expected)
}
