package schema

import (
	"fmt"
	"slices"
)

// maxKeyColumns bounds a statement's parameters. A key need not be unique, so a prefix serves.
const maxKeyColumns = 8

// Index is an enabled, unfiltered index, or a primary key.
type Index struct {
	// Columns are in key order. Their Collation is the index's own.
	Columns   []Column
	Primary   bool
	Unique    bool
	Clustered bool
	// Seekable is set for a B-tree.
	Seekable bool
	// Sorted is set if it is known to give its rows in the ascending order of all its columns.
	Sorted bool
}

// Key is the columns by which a table is cut into splits. It may be empty.
type Key struct {
	Columns []Column
	// Seekable is set if the server can find a range of the key without scanning the table.
	Seekable bool
}

// Primary returns the primary key's columns, if there are any.
func (t Table) Primary() []Column {
	for _, index := range t.Indexes {
		if index.Primary {
			return index.Columns
		}
	}
	return nil
}

// NamedKey returns the key made of the named columns.
func (t Table) NamedKey(names []string) (Key, error) {
	var key Key
	for _, name := range names {
		i, err := Find(t.Columns, name)
		if err != nil {
			return Key{}, err
		}
		if c := t.Columns[i]; !orders(c) {
			return Key{}, fmt.Errorf("column %q (%s) cannot be sorted and compared by the server", c.Name, c.Declared)
		}
		key.Columns = appendNew(key.Columns, t.Columns[i])
	}
	key.Columns = usable(key.Columns, nil)
	for _, index := range t.Indexes {
		if index.Seekable && len(key.Columns) > 0 && index.Columns[0].Name == key.Columns[0].Name {
			key.Columns[0], key.Seekable = index.Columns[0], true
			break
		}
	}
	return key, nil
}

// BestKey picks the clustered key, else the primary key, else a unique index, else any index. It
// uses none of the excluded columns, since boundaries carry a key's values out of the source.
func (t Table) BestKey(excluded []string) Key {
	indexes := slices.Clone(t.Indexes)
	slices.SortStableFunc(indexes, func(a, b Index) int { return a.rank() - b.rank() })
	for _, index := range indexes {
		columns := slices.Clone(index.Columns)
		if !index.Unique {
			columns = appendNew(columns, t.Primary()...)
		}
		if first := usable(index.Columns, excluded); len(first) > 0 {
			return Key{Columns: usable(columns, excluded), Seekable: index.Seekable}
		}
	}
	return Key{}
}

func (x Index) rank() int {
	switch {
	case !x.Seekable:
		return 4
	case x.Clustered:
		return 0
	case x.Primary:
		return 1
	case x.Unique:
		return 2
	default:
		return 3
	}
}

func orders(c Column) bool { return c.Ordered && c.Blind == "" }

// usable returns the longest prefix of columns that can serve as a key.
func usable(columns []Column, excluded []string) []Column {
	for i, c := range columns {
		if i == maxKeyColumns || !orders(c) || slices.Contains(excluded, c.Name) {
			return columns[:i]
		}
	}
	return columns
}

func appendNew(columns []Column, more ...Column) []Column {
	for _, c := range more {
		if !slices.ContainsFunc(columns, func(have Column) bool { return have.Name == c.Name }) {
			columns = append(columns, c)
		}
	}
	return columns
}
