package engine

import (
	"encoding/json"
	"fmt"

	"github.com/qtrace/qtrace/trace"
)

const identitiesAttachment = "qtrace identities"

// Unidentified is what only the server can say more of.
type Unidentified struct {
	Relations []uint32
	Rows      []RowVersion
}

// Identities are the server's answers.
type Identities struct {
	Relations map[uint32]Relation
	Keys      map[RowVersion]RowKey
}

// savedIdentities is the form in a trace, which outlasts the build that wrote it.
type savedIdentities struct {
	Relations map[uint32]Relation `json:"relations"`
	Rows      []savedRow          `json:"rows"`
}

type savedRow struct {
	Version RowVersion `json:"version"`
	Key     RowKey     `json:"key"`
}

// Save attaches the identities to the trace that w wrote.
func (i Identities) Save(w *trace.Writer) error {
	saved := savedIdentities{Relations: i.Relations}
	for version, key := range i.Keys {
		saved.Rows = append(saved.Rows, savedRow{version, key})
	}
	data, err := json.Marshal(saved)
	if err != nil {
		return fmt.Errorf("save the keys of locked rows: %w", err)
	}
	return w.Attach(identitiesAttachment, data)
}

// IdentitiesOf returns those saved with a trace, or none if they cannot be read.
func IdentitiesOf(r *trace.Reader) Identities {
	data, _ := r.Attachment(identitiesAttachment)
	var saved savedIdentities
	if json.Unmarshal(data, &saved) != nil {
		return Identities{}
	}
	keys := make(map[RowVersion]RowKey, len(saved.Rows))
	for _, row := range saved.Rows {
		keys[row.Version] = row.Key
	}
	return Identities{Relations: saved.Relations, Keys: keys}
}
