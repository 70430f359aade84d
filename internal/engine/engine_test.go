package engine

import "testing"

func TestMessageText(t *testing.T) {
	err := &ServerError{Message{Severity: "ERROR", Code: "42703", Text: "no column", Hint: "look again", Context: "in f", Position: 9, Line: 2}}
	const headline = "ERROR: no column (SQLSTATE 42703, line 2, character 9)"
	if err.Error() != headline || err.String() != headline+"\nHINT: look again\nCONTEXT: in f" {
		t.Errorf("got %q and %q", err.Error(), err.String())
	}
	if got := (Message{Severity: "NOTICE", Code: "00000", Text: "hello"}).String(); got != "NOTICE: hello" {
		t.Errorf("got %q", got)
	}
}

func TestBadProfilesAreRefused(t *testing.T) {
	for _, text := range []string{"", `{"corp": []}`, `{"signatures": [{"function": "f", "stack_args": 99}]}`} {
		if _, err := ParseProfile([]byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
