package source

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"splitsync/schema"
)

// ErrAmbiguous is in the error for a name that could be either of two tables.
var ErrAmbiguous = errors.New("give its exact letter case")

// Matched is what a name stands for.
type Matched struct {
	Entries []Entry
	// Typed is the table's name in the user's letter case. It is empty for a pattern.
	Typed string
}

// Match returns the tables that a name stands for. The name may be qualified and quoted. A * outside
// quotes matches any text, in the names of tables but not of views. Letter case is ignored unless
// it tells two tables apart. inSchema, or else the default schema, holds an unqualified name.
func (db *DB) Match(entries []Entry, inSchema, name string) (Matched, error) {
	inSchema = cmp.Or(inSchema, db.DefaultSchema)
	if db.DefaultSchema == "" {
		inSchema = "" // The engine has no schemas.
	}
	own := parseName(inSchema)
	readings := [][2]namePart{{literal(inSchema), literal(name)}}
	switch parts := parseName(name); {
	case len(parts) == 1 && len(own) == 1:
		readings = append(readings, [2]namePart{own[0], parts[0]})
	case len(parts) == 3 && db.DefaultSchema != "" && strings.EqualFold(parts[0].text, db.Database):
		readings = append(readings, [2]namePart{parts[1], parts[2]})
	case len(parts) == 2 && db.DefaultSchema == "":
		if parts[0].matcher(true)(db.Database) || strings.EqualFold(parts[0].text, "main") {
			readings = append(readings, [2]namePart{literal(""), parts[1]})
		}
	case len(parts) == 2:
		readings = append(readings, [2]namePart{parts[0], parts[1]})
	}
	for _, reading := range readings {
		pattern := reading[0].wild || reading[1].wild
		found := matching(entries, reading, pattern)
		if len(found) == 0 {
			found = matching(entries, reading, true)
		}
		if len(found) > 1 && !pattern {
			return Matched{}, fmt.Errorf("%q could be %s or %s; %w", name, found[0].Name, found[1].Name, ErrAmbiguous)
		}
		if len(found) > 0 && pattern {
			return Matched{Entries: found}, nil
		}
		if len(found) > 0 {
			return Matched{found, reading[1].text}, nil
		}
	}
	return Matched{}, db.noMatch(entries, inSchema, name)
}

func matching(entries []Entry, reading [2]namePart, fold bool) []Entry {
	inSchema, named := reading[0].matcher(fold), reading[1].matcher(fold)
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool {
		return !inSchema(e.Name.Schema) || !named(e.Name.Table) || e.View && reading[1].wild
	})
}

func (db *DB) noMatch(entries []Entry, inSchema, name string) error {
	where := "database " + db.Database
	if inSchema != "" && len(parseName(name)) == 1 {
		where = "schema " + inSchema + " of " + where
	}
	for _, e := range entries {
		if strings.EqualFold(e.Name.Table, name) {
			return fmt.Errorf("there is no table or view %q in %s; did you mean %s?", name, where, e.Name)
		}
	}
	return fmt.Errorf("there is no table or view %q in %s; check its name and schema, and that this user has SELECT on it", name, where)
}

// Resembles is Match without a catalog. It returns the table's own name within name, which is empty
// for a pattern, and a test that ignores letter case. Only a pattern heeds a schema, if it has one.
func Resembles(name string) (typed string, test func(schema.Name) bool) {
	parts := parseName(name)
	if parts == nil {
		parts = []namePart{literal(name)}
	}
	last := parts[len(parts)-1]
	named, inSchema := last.matcher(true), func(string) bool { return true }
	if !last.wild {
		typed = last.text
	} else if len(parts) > 1 {
		inSchema = parts[len(parts)-2].matcher(true)
	}
	return typed, func(n schema.Name) bool {
		return strings.EqualFold(n.Table, name) || named(n.Table) && (n.Schema == "" || inSchema(n.Schema))
	}
}

// namePart is a schema's or a table's name, and the regular expression that matches it.
type namePart struct {
	text, expression string
	wild             bool
}

func literal(text string) namePart {
	return namePart{text: text, expression: regexp.QuoteMeta(strings.ToValidUTF8(text, "\uFFFD"))}
}

func (p namePart) matcher(fold bool) func(string) bool {
	flags := "(?s)"
	if fold {
		flags = "(?is)"
	}
	return regexp.MustCompile(flags + "^" + p.expression + "$").MatchString
}

var nameToken = regexp.MustCompile("(?s)^(?:" + `\[(?:[^\]]|\]\])*\]|"(?:[^"]|"")*"|` + "`(?:[^`]|``)*`|[^.]*)")

// parseName splits a name at the dots outside quotes. It returns nil if text follows a quote.
func parseName(name string) []namePart {
	var parts []namePart
	for {
		token := nameToken.FindString(name)
		part := literal(token)
		if last := len(token) - 1; last > 0 && slices.Contains([]string{"[]", `""`, "``"}, token[:1]+token[last:]) {
			part = literal(strings.ReplaceAll(token[1:last], token[last:]+token[last:], token[last:]))
		} else if part.wild = strings.Contains(token, "*"); part.wild {
			part.expression = strings.ReplaceAll(part.expression, `\*`, ".*")
		}
		parts = append(parts, part)
		if name = name[len(token):]; name == "" {
			return parts
		}
		if name[0] != '.' {
			return nil
		}
		name = name[1:]
	}
}
