package engine_test

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/qtrace/qtrace/internal/engine"
	"github.com/qtrace/qtrace/internal/engine/strictjson"
)

const soundProfile = `{
  "constants": {"Thing.size": {"14": 8, "17": 16}},
  "signatures": [{"function": "f\u00e9", "since": 15, "stack_args": 1, "reads": [
    {"name": "a", "kind": "text", "arg": 1, "offsets": ["Base.field", -8], "size": "Thing.size"},
    {"name": "b", "kind": "integer", "at_return": true, "size": 4}]}],
  "barriers": ["g", "h*"], "crop": ["\\"]
}`

var baseProfile = engine.Profile{Capture: engine.Capture{Constants: map[string]map[int]int64{"Base.field": {14: 4}}}}

func withRead(keys string) string {
	return `{"signatures": [{"function": "f"}, {"function": "g", "reads": [` + "\n" + `{"name": "a", ` + keys + `}]}]}`
}

func TestMalformedProfilesPointAtThePlace(t *testing.T) {
	for text, want := range map[string]string{
		" \n":                           "1:1: the file is empty",
		"[]":                            "1:1: found a list; expected an object",
		"{}\n}":                         "2:1: there is more after the end",
		`{"crop": ["é" "b"]}`:           `1:15: crop: found "\""; expected a comma or ]`,
		"{\"crop\": [\"a\",\n]}":        "1:14: crop: a comma comes before ]",
		`{"crop": ["a"`:                 "1:14: crop: the file ends too soon",
		`{"crop": ["a\`:                 "1:11: crop[0]: this text has no end",
		`{"crop": ["a\d"]}`:             "1:11: crop[0]: this text has a bad escape",
		"{\n  // mine\n}":               "2:3: JSON has no comments",
		`{“crop”: []}`:                  `1:2: found "“crop”"; expected a key in double quotes`,
		`{"crop" []}`:                   `1:9: crop: found "["; expected a colon`,
		`{"crop": "a"}`:                 `1:10: crop: found "a"; expected a list`,
		`{"crop": [null]}`:              "1:11: crop[0]: found null",
		`{"Barrier": []}`:               `1:2: unknown key "Barrier"; did you mean "barriers"?`,
		`{"zzz": []}`:                   `1:2: unknown key "zzz"; the keys here are `,
		"{\"crop\": [],\n\"crop\": []}": `2:1: the key "crop" is also on line 1`,
		strings.Repeat("[", 1e5):        "1:33: it is nested more than 32 levels deep",

		`{"constants": {"a.b": {"v15": 1}}}`:                                         `1:24: constants["a.b"]: found the key "v15"`,
		`{"constants": {"a": {"15": 1, "015": 2}}}`:                                  `1:31: constants.a: the key "015" is also on line 1`,
		`{"constants": {"a": {"15": 0x10}}}`:                                         `1:28: constants.a.15: found "0x10"; expected a value`,
		`{"barriers": ["Exec?"]}`:                                                    "1:15: barriers[0]: ? has no meaning in a pattern",
		`{"barriers": ["a*", "^Exec"]}`:                                              "1:21: barriers[1]: ^ has no meaning in a pattern",
		`{"barriers": [""]}`:                                                         "1:15: barriers[0]: the pattern is empty",
		`{"operators": [{"builder": "f", "type": "F", "words": {"v": {"X": "x"}}}]}`: `1:55: operators[0].words: there is no constant "X"`,
		`{"signatures": [{}]}`:                                                       "1:17: signatures[0]: a signature needs",
		`{"signatures": [{"function": "f", "since": 16, "until": 9}]}`:               "1:57: signatures[0].until: no version is from 16 to 9",

		withRead(`"kind": "text", "size": 999`):                          "2:39: signatures[1].reads[0].size: size must be 1 to",
		withRead(`"kind": "text"`):                                       "2:1: signatures[1].reads[0]: size: size must be 1 to",
		withRead(`"kind": "text", "size": 1.5`):                          "2:39: signatures[1].reads[0].size: found 1.5; expected a whole number",
		withRead(`"kind": "text", "size": 4294967297`):                   "2:39: signatures[1].reads[0].size: 4294967297 is too large",
		withRead(`"kind": "string", "size": 1`):                          `2:23: signatures[1].reads[0].kind: unknown kind "string"; give "integer"`,
		withRead(`"arg": 99, "kind": "text", "size": 1`):                 "2:22: signatures[1].reads[0].arg: there is no argument 99",
		withRead(`"kind": "text", "size": "8"`):                          `2:39: signatures[1].reads[0].size: there is no constant "8"; write a number`,
		withRead(`"offsets": [0, "Base.feld"], "kind":"text", "size":1`): `2:30: signatures[1].reads[0].offsets[1]: there is no constant "Base.feld"; did you mean "Base.field"?`,
	} {
		if err := baseProfile.CheckExtension([]byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.100s\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestProfileSizeLimit(t *testing.T) {
	largest := "{}" + strings.Repeat(" ", engine.MaxProfileSize-2)
	if _, err := engine.ParseProfile([]byte(largest)); err != nil {
		t.Error(err)
	}
	if _, err := engine.ParseProfile([]byte(largest + " ")); !errors.Is(err, engine.ErrProfileSize) {
		t.Error(err)
	}
}

// checkProfile holds what is accepted against encoding/json, and what is refused to one line with a place.
func checkProfile(t *testing.T, data []byte) (accepted bool) {
	err := baseProfile.CheckExtension(data)
	if err != nil {
		placed, ok := errors.AsType[*strictjson.Error](err)
		if !ok && len(data) <= engine.MaxProfileSize || strings.Contains(err.Error(), "\n") || ok && placed.Line > 1+strings.Count(string(data), "\n") {
			t.Fatalf("%q: %v", data, err)
		}
		return false
	}
	var want engine.Profile
	got, _ := engine.ParseProfile(data)
	if err := json.Unmarshal(data, &want); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%q: %v\n got %+v\nwant %+v", data, err, got, want)
	}
	return true
}

func TestMutatedProfiles(t *testing.T) {
	pieces := []string{"", "", "{", "}", "[", "]", ",", ":", `"`, `\`, "\n", "\xff", "\x00", "-", "0", "9e9", "null", "true", " ", "é"}
	random, accepted := rand.New(rand.NewPCG(1, 2)), 0
	for range 20_000 {
		data := []byte(soundProfile)
		for range 1 + random.IntN(3) {
			at := random.IntN(len(data))
			data = slices.Replace(data, at, min(at+random.IntN(4), len(data)), []byte(pieces[random.IntN(len(pieces))])...)
		}
		if checkProfile(t, data) {
			accepted++
		}
	}
	if accepted < 100 {
		t.Errorf("only %d were accepted", accepted)
	}
}

func FuzzProfile(f *testing.F) {
	f.Add([]byte(soundProfile))
	f.Add([]byte(withRead(`"kind": "bytes", "global": "x", "size": 256`)))
	f.Fuzz(func(t *testing.T, data []byte) { checkProfile(t, data) })
}
