package diff

import (
	"maps"
	"slices"
	"strings"

	"splitsync/internal/compare"
	"splitsync/schema"
)

// Names says how the source's names pair with the target's. Letter case counts only where it tells
// two names apart.
type Names struct {
	IgnoreUnderscores bool
	// Mapped gives the target's name for a source's table, column, or table.column.
	Mapped map[string]string
}

// tableSpellings and columnSpellings list the ways that Mapped may name a thing, the fullest first.
func tableSpellings(table schema.Name, local string) []string {
	return []string{table.String(), local}
}

func columnSpellings(table schema.Name, column string) []string {
	return []string{table.String() + "." + column, table.Table + "." + column, column}
}

// mapped returns the target's name for the first of the spellings that has one.
func (n Names) mapped(spellings []string) (string, bool) {
	for _, spelling := range spellings {
		if to, ok := n.Mapped[spelling]; ok {
			return to, true
		}
		for _, from := range slices.Sorted(maps.Keys(n.Mapped)) {
			if strings.EqualFold(from, spelling) {
				return n.Mapped[from], true
			}
		}
	}
	return "", false
}

// pair returns, for each source name, the position of its target name or -1. The source names at the
// mapped positions choose first. A name is never paired by a form that another name of its side has too.
func (n Names) pair(names [2][]string, mapped map[int]bool) []int {
	forms := []func(string) string{func(s string) string { return s }, strings.ToLower}
	if n.IgnoreUnderscores {
		forms = append(forms, func(s string) string { return strings.ToLower(strings.ReplaceAll(s, "_", "")) })
	}
	partners, taken := slices.Repeat([]int{-1}, len(names[compare.Source])), map[int]bool{}
	for _, all := range []bool{false, true} {
		for _, form := range forms {
			free := [2]map[string][]int{{}, {}}
			for side, list := range names {
				for i, name := range list {
					if side == 0 && partners[i] < 0 && (all || mapped[i]) || side == 1 && !taken[i] {
						free[side][form(name)] = append(free[side][form(name)], i)
					}
				}
			}
			for name, from := range free[compare.Source] {
				if to := free[compare.Target][name]; len(from) == 1 && len(to) == 1 {
					partners[from[0]], taken[to[0]] = to[0], true
				}
			}
		}
	}
	return partners
}

// Columns returns, for each column of a source table, the position of the target's or -1.
func (n Names) Columns(table schema.Name, columns [2][]schema.Column) []int {
	names := [2][]string{schema.Names(columns[compare.Source]), schema.Names(columns[compare.Target])}
	mapped := map[int]bool{}
	for i, column := range names[compare.Source] {
		if to, ok := n.mapped(columnSpellings(table, column)); ok {
			names[compare.Source][i], mapped[i] = to, true
		}
	}
	return n.pair(names, mapped)
}
