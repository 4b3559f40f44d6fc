package diff

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"splitsync/internal/source"
	"splitsync/schema"
)

// CheckExclusions refuses an excluded name that is no column of any table, since a misspelt one would
// let that column's values into a report. Tables that are not chosen count too, so that one list
// serves for all of a database.
func (c Choice) CheckExclusions(ctx context.Context, databases ...Database) error {
	unseen := slices.DeleteFunc(slices.Clone(c.Exclude), func(name string) bool { return name == "" })
	for _, db := range databases {
		if len(unseen) == 0 {
			break
		}
		entries, err := db.Tables(ctx)
		if err != nil {
			return err
		}
		var chosen []source.Entry
		for _, name := range c.Tables {
			matched, _ := db.Match(entries, "", name)
			chosen = append(chosen, matched.Entries...)
		}
		for _, entry := range slices.Concat(chosen, entries) {
			// A table that cannot be described fails later, if it is compared at all.
			table, _ := db.Describe(ctx, entry)
			unseen = slices.DeleteFunc(unseen, func(name string) bool {
				return slices.ContainsFunc(table.Columns, func(column schema.Column) bool { return strings.EqualFold(name, column.Name) })
			})
			if len(unseen) == 0 || ctx.Err() != nil {
				return ctx.Err()
			}
		}
	}
	if len(unseen) > 0 {
		return fmt.Errorf("--exclude-columns: no table has a column %q; give bare names, with no table before them and no space around the commas", unseen[0])
	}
	return nil
}
