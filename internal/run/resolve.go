package run

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"splitsync/config"
	"splitsync/internal/source"
	"splitsync/loader"
	"splitsync/schema"
)

// Table is a source table with its settings and its target.
type Table struct {
	Name     string
	Entry    source.Entry
	Settings config.Table
	Target   loader.Table
	// Err says why the table cannot be synced.
	Err error

	// breadth is how many tables the entry's pattern matched, or 0 for a name.
	breadth int
}

// unselected is the breadth of a pattern that selects nothing, and so loses to every other entry.
const unselected = math.MaxInt

// Resolve finds the tables that the settings name. Where several entries match a table, a name wins
// over a pattern, and a narrower pattern over a wider one, but the exclusions of all of them hold.
// So do those of the patterns, which select nothing.
func Resolve(ctx context.Context, db *source.DB, target loader.Target, settings, patterns []config.Table) ([]Table, error) {
	entries, err := db.Tables(ctx)
	if err != nil {
		return nil, err
	}
	var tables []Table
	typedWithDot := map[schema.Name]int{}
	for _, s := range settings {
		matched, err := db.Match(entries, s.Schema, s.Name)
		if err != nil {
			tables = append(tables, Table{Name: s.Name, Err: err})
		}
		for _, e := range matched.Entries {
			t := Table{Name: e.Name.String(), Entry: e, Settings: s}
			t.Target = target.Table(cmp.Or(s.TargetName, matched.Typed, e.Name.Table))
			t.Settings.Name, t.Settings.Schema = "", ""
			if matched.Typed == "" {
				t.breadth = len(matched.Entries)
			}
			if matched.Typed == s.Name && strings.Contains(s.Name, ".") {
				typedWithDot[e.Name] = len(tables)
			}
			tables = append(tables, t)
		}
	}
	for _, s := range patterns {
		matched, _ := db.Match(entries, s.Schema, s.Name) // It need not match any.
		s.Name, s.Schema = "", ""
		for _, e := range matched.Entries {
			t := Table{Name: e.Name.String(), Entry: e, Settings: s, breadth: unselected}
			// The settings were read as if the dot stood between a schema and a table.
			if i, dotted := typedWithDot[e.Name]; dotted && tables[i].Settings.Where != s.Where {
				t.Err = fmt.Errorf("the table has a dot in its name; list it as [%s], so that it gets the filter of its pattern", e.Name.Table)
			}
			tables = append(tables, t)
		}
	}
	refuseUnknownColumns(ctx, db, tables)
	tables = slices.DeleteFunc(mostSpecific(tables), func(t Table) bool { return t.breadth == unselected })
	refuseSharedTargets(tables)
	return tables, nil
}

func mostSpecific(tables []Table) []Table {
	slices.SortStableFunc(tables, func(a, b Table) int { return a.breadth - b.breadth })
	var kept []Table
	chosen := map[string][]int{}
	for _, t := range tables {
		beaten := false
		for _, i := range chosen[t.Name] {
			if winner := &kept[i]; reflect.DeepEqual(winner.Settings, t.Settings) {
				beaten = true
			} else if winner.breadth < t.breadth {
				beaten, winner.Err = true, cmp.Or(winner.Err, t.Err)
				winner.Settings.Exclude = slices.Concat(winner.Settings.Exclude, t.Settings.Exclude)
			}
		}
		if !beaten {
			kept, chosen[t.Name] = append(kept, t), append(chosen[t.Name], len(kept))
		}
	}
	return kept
}

// refuseSharedTargets ignores letter case, as SQLite and some BigQuery datasets do.
func refuseSharedTargets(tables []Table) {
	first := map[string]int{}
	for i, t := range tables {
		if t.Target.Name == "" {
			continue
		}
		name := strings.ToLower(t.Target.Name)
		other, taken := first[name]
		if !taken {
			first[name] = i
			continue
		}
		err := fmt.Errorf("%s and %s would both load into %s; give one of them its own bq_table in the YAML",
			tables[other].Name, t.Name, t.Target.Display)
		tables[i].Err, tables[other].Err = err, err
	}
}

// refuseUnknownColumns fails the tables that share a list of columns if one of its names is in none
// of them. It runs before any table is read: a misspelt exclusion must not let a column out.
func refuseUnknownColumns(ctx context.Context, db *source.DB, tables []Table) {
	for setting, listOf := range map[string]func(Table) []string{
		"EXCLUDE_COLUMNS":  func(t Table) []string { return t.Settings.Exclude },
		"CHECKSUM_COLUMNS": func(t Table) []string { return t.Settings.VersionColumns },
	} {
		groups := map[string][]*Table{}
		for i, t := range tables {
			if list := listOf(t); len(list) > 0 {
				id := fmt.Sprintf("%q", list)
				groups[id] = append(groups[id], &tables[i])
			}
		}
		for _, group := range groups {
			if err := findEach(ctx, db, group, listOf(*group[0])); err != nil {
				for _, t := range group {
					t.Err = fmt.Errorf("%s: %w", setting, err)
				}
			}
		}
	}
}

func findEach(ctx context.Context, db *source.DB, group []*Table, names []string) error {
	missing := slices.Clone(names)
	var failure error
	for _, t := range group {
		table, err := db.Describe(ctx, t.Entry)
		failure = cmp.Or(failure, err)
		missing = slices.DeleteFunc(missing, func(name string) bool { return len(named(table.Columns, []string{name})) > 0 })
		if len(missing) == 0 {
			return nil
		}
	}
	where := "the table"
	if len(group) > 1 {
		where = "any of the " + plural(len(group), "table")
	}
	return cmp.Or(failure, fmt.Errorf("there is no column %q in %s", missing[0], where))
}

// named returns the columns that have one of the names, in any letter case.
func named(columns []schema.Column, names []string) []schema.Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c schema.Column) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, c.Name) })
	})
}
