package source

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"splitsync/checksum"
	"splitsync/schema"
	"splitsync/split"
)

// MostDigested is the most rows of one digest, which the server holds in memory.
const MostDigested = 10_000

// Digester is for an engine on which one hash of many rows costs much less than a hash of each.
// Rows cannot be folded into such a digest as they are read, so it is no lane and is never stored.
type Digester interface {
	// Digest returns a query for each split's position, number of rows, and a signed 64-bit hash of
	// their sequence. A split is a list of its position and its values. rows is a FROM clause and all
	// that follows it, in which the values stand as Bound names them.
	Digest(splits [][]string, columns []schema.Column, rows string) string
	// Bound names a split's value, counted from 1.
	Bound(n int) string
	// Stride returns a query for the keys, in order and as ExportKey gives them, that stand size rows
	// apart in a whole table. from is its FROM clause.
	Stride(key []schema.Column, from string, size int64) string
}

// bounds is a Binder that collects the values of one split, and gives their names in their place.
type bounds struct {
	*builder
	values []string
}

func (b *bounds) Value(c schema.Column, v schema.Value) string {
	b.values = append(b.values, b.builder.Value(c, v))
	return b.selection.db.Digests.Bound(len(b.values))
}

// aliased returns the FROM clause with a fixed name, so that the table's own hides none of an outer query.
func (b *builder) aliased() string { return b.from(split.Range{}) + " AS t" }

// CanDigest reports whether Digest and Stride may be called. Their plans are made without the
// boundaries, so a filter could lead the planner to scan all that it selects for each split.
func (s *Selection) CanDigest() bool { return s.db.Digests != nil && s.Where == "" && s.Key.Seekable }

// Digest is Check for two servers that are compared directly. Equal hashes mean equal rows; equal
// rows give equal hashes if the key is unique. A split of over MostDigested rows gets only a count.
func (s *Selection) Digest(ctx context.Context, span split.Span) ([]checksum.Fingerprint, error) {
	b := s.builder()
	// Splits whose conditions read alike share one plan, and so the memory of one aggregate.
	alike := map[string][][]string{}
	for n := range span.Len() {
		named := &bounds{builder: b}
		from := b.aliased() + where(split.SQL{Key: b.Key, Binder: named}.Within(span.Part(n)))
		alike[from] = append(alike[from], append([]string{strconv.Itoa(n)}, named.values...))
	}
	var parts []string
	for _, from := range slices.Sorted(maps.Keys(alike)) {
		parts = append(parts, s.db.Digests.Digest(alike[from], s.Columns, fmt.Sprintf("%s ORDER BY %s LIMIT %d", from, b.order(), MostDigested+1)))
	}
	prints, err := s.fingerprints(ctx, b.statement(strings.Join(parts, " UNION ALL ")), span, checksum.Lanes{Hash: true})
	if err != nil {
		return nil, err
	}
	for n, f := range prints {
		if f.Count <= MostDigested {
			continue
		}
		counted, err := s.Check(ctx, split.Span{Range: span.Part(n)}, checksum.Lanes{})
		if err != nil {
			return nil, err
		}
		prints[n] = checksum.Fingerprint{Count: counted[0].Count}
	}
	return prints, nil
}

// Stride is Cut for a whole table, by skipping along the key's index and numbering no row.
func (s *Selection) Stride(ctx context.Context, size int64) ([]split.Boundary, error) {
	columns := make([]schema.Column, len(s.Key.Columns))
	for i, c := range s.Key.Columns {
		_, columns[i] = s.db.engine.ExportKey(c)
	}
	return s.boundaries(ctx, Statement{SQL: s.db.Digests.Stride(s.Key.Columns, s.builder().aliased(), size)}, columns, split.Range{})
}
