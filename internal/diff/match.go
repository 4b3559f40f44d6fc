package diff

import (
	"context"
	"slices"
	"strings"

	"splitsync/internal/compare"
	"splitsync/internal/source"
	"splitsync/schema"
)

// Match is a table on either side or both, or a name that stands for none.
type Match struct {
	Name    string
	Entries [2]*source.Entry
	Err     error
}

// localNames leaves out the default schema, so that dbo.t, public.t and t pair. Against an engine
// that has no schemas, it leaves out any schema that is not needed to tell tables apart.
func localNames(entries []source.Entry, own, other *source.DB) []string {
	tables := map[string]int{}
	for _, e := range entries {
		tables[strings.ToLower(e.Name.Table)]++
	}
	names := make([]string, len(entries))
	for i, e := range entries {
		if names[i] = e.Name.String(); e.Name.Schema == own.DefaultSchema || other.Flat && tables[strings.ToLower(e.Name.Table)] == 1 {
			names[i] = e.Name.Table
		}
	}
	return names
}

// Match pairs the chosen tables of two databases.
func (c Choice) Match(ctx context.Context, from, to *source.DB) ([]Match, error) {
	dbs := [2]*source.DB{from, to}
	var entries [2][]source.Entry
	var names [2][]string
	for side, db := range dbs {
		var err error
		if entries[side], err = db.Tables(ctx); err != nil {
			return nil, err
		}
		names[side] = localNames(entries[side], db, dbs[1-side])
	}
	if err := c.checkMapped(ctx, from, entries[compare.Source], names[compare.Source]); err != nil {
		return nil, err
	}
	mapped, renamed := map[int]bool{}, map[schema.Name]bool{}
	for i, e := range entries[compare.Source] {
		name := names[compare.Source][i]
		if other, ok := c.Names.mapped(tableSpellings(e.Name, name)); ok {
			name, mapped[i], renamed[e.Name] = other, true, true
		}
		names[compare.Source][i] = strings.TrimPrefix(name, to.DefaultSchema+".")
	}
	partners := c.Names.pair(names, mapped)
	var all []Match
	for i, partner := range partners {
		m := Match{Name: entries[compare.Source][i].Name.String(), Entries: [2]*source.Entry{&entries[compare.Source][i]}}
		if partner >= 0 {
			m.Entries[compare.Target] = &entries[compare.Target][partner]
		}
		all = append(all, m)
	}
	for i, e := range entries[compare.Target] {
		if !slices.Contains(partners, i) {
			all = append(all, Match{Name: e.Name.String(), Entries: [2]*source.Entry{nil, &e}})
		}
	}
	return c.chosen(all, dbs, entries, renamed), nil
}

// chosen keeps the matches that Tables names on either side or, without any, those that have a table.
// The name of a renamed source table does not also choose its namesake in the target.
func (c Choice) chosen(all []Match, dbs [2]*source.DB, entries [2][]source.Entry, renamed map[schema.Name]bool) []Match {
	wanted := [2]map[schema.Name]bool{{}, {}}
	var unknown []Match
	for _, name := range c.Tables {
		var failures [2]error
		for side, db := range dbs {
			var matched source.Matched
			matched, failures[side] = db.Match(entries[side], "", name)
			for _, e := range matched.Entries {
				wanted[side][e.Name] = true
			}
			if matched.Typed != "" && renamed[matched.Entries[0].Name] {
				break
			}
		}
		if failures[compare.Source] != nil && failures[compare.Target] != nil {
			unknown = append(unknown, Match{Name: name, Err: failures[compare.Source]})
		}
	}
	return append(slices.DeleteFunc(all, func(m Match) bool {
		for side, e := range m.Entries {
			if e != nil && (wanted[side][e.Name] || len(c.Tables) == 0 && !e.View) {
				return false
			}
		}
		return true
	}), unknown...)
}
