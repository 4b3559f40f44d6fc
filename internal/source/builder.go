package source

import (
	"fmt"
	"strings"

	"splitsync/schema"
	"splitsync/split"
)

// builder collects the bound values of one statement, whose parts must be made in the order in
// which they stand in its text.
type builder struct {
	split.SQL
	selection *Selection
	dialect   Dialect
	args      []any
}

func (s *Selection) builder() *builder {
	b := &builder{selection: s, dialect: s.db.engine}
	b.SQL = split.SQL{Key: s.Key.Columns, Binder: b}
	return b
}

func (b *builder) Column(c schema.Column) string {
	expression, _ := b.dialect.Sorted(c)
	return expression
}

func (b *builder) Value(c schema.Column, v schema.Value) string {
	expression, argument := b.dialect.Bind(b.dialect.Placeholder(len(b.args)+1), c, v)
	b.args = append(b.args, argument)
	return expression
}

func (b *builder) statement(sql string) Statement { return Statement{sql, b.args} }

// from returns the FROM and WHERE clauses. The further conditions stand first.
func (b *builder) from(r split.Range, conditions ...string) string {
	name := b.selection.Table
	text := " FROM " + b.dialect.Quote(name.Table)
	if name.Schema != "" {
		text = " FROM " + b.dialect.Quote(name.Schema) + "." + b.dialect.Quote(name.Table)
	}
	conditions = append(conditions, b.Within(r)...)
	if filter := b.selection.Where; filter != "" {
		// The newline ends a trailing comment, and the second pair holds in "a) OR (b".
		conditions = append(conditions, "(("+filter+"\n))")
	}
	return text + where(conditions)
}

func where(conditions []string) string {
	if len(conditions) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(conditions, " AND ")
}

// order returns the list that sorts rows by the key, NULLs first.
func (b *builder) order() string {
	order := make([]string, len(b.Key))
	for i, c := range b.Key {
		sorted, nullsFirst := b.dialect.Sorted(c)
		if order[i] = sorted; c.Nullable {
			order[i] += nullsFirst
		}
	}
	return strings.Join(order, ", ")
}

// number returns the expression for the position of a row's split within a span.
func (b *builder) number(span split.Span) string {
	if span.Buckets > 1 {
		return fmt.Sprintf("ABS(%s %% %d)", b.selection.bucket, span.Buckets)
	}
	return b.Number(span.Cuts)
}
