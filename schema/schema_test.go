package schema_test

import (
	"strings"
	"testing"

	"splitsync/schema"
)

func TestLetterCaseCountsOnlyWhereItTellsColumnsApart(t *testing.T) {
	columns := []schema.Column{{Name: "Id"}, {Name: "Note"}, {Name: "note"}}
	for names, want := range map[string]string{"ID": "Id", "Note": "Note", "note,id": "Id,note", "NOTE": "Note,note", "other": ""} {
		if got := strings.Join(schema.Names(schema.Named(columns, strings.Split(names, ","))), ","); got != want {
			t.Errorf("%s named %q, want %q", names, got, want)
		}
	}
}
