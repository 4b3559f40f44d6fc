package source

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"splitsync/schema"
	"splitsync/split"
)

// pairsPerStatement, divided by a key's columns, keeps a statement below 2,100 parameters.
const pairsPerStatement = 250

// Cut returns the boundaries that divide a range into splits of size rows. They ascend strictly
// from the range's lower end, so equal keys stay together.
func (s *Selection) Cut(ctx context.Context, r split.Range, size int64) ([]split.Boundary, error) {
	b := s.builder()
	var inner, outer []string
	var columns []schema.Column
	for i, c := range s.Key.Columns {
		alias := fmt.Sprint("k", i)
		inner = append(inner, b.dialect.Quote(c.Name)+" AS "+alias)
		c.Name = alias
		expression, column := b.dialect.ExportKey(c)
		outer, columns = append(outer, expression), append(columns, column)
	}
	return s.boundaries(ctx, b.statement(fmt.Sprintf(
		"SELECT %s FROM (SELECT %s, ROW_NUMBER() OVER (ORDER BY %s) AS rn%s) AS numbered WHERE rn > 1 AND (rn - 1) %% %d = 0 ORDER BY rn",
		strings.Join(outer, ", "), strings.Join(inner, ", "), b.order(), b.from(r), size)), columns, r)
}

// boundaries runs a statement that gives keys of a range in order.
func (s *Selection) boundaries(ctx context.Context, st Statement, columns []schema.Column, r split.Range) ([]split.Boundary, error) {
	rows, err := s.db.Rows(ctx, st, columns)
	if err != nil {
		return nil, fmt.Errorf("cut into splits: %w", err)
	}
	var cuts []split.Boundary
	for _, row := range rows {
		// A value that cannot be bound again makes no boundary. Its split is just larger.
		if !slices.ContainsFunc(row, func(v schema.Value) bool { return v.Unfit }) {
			cuts = append(cuts, split.Boundary(row))
		}
	}
	return s.keepAscending(ctx, r, slices.CompactFunc(cuts, split.Boundary.Equal))
}

// keepAscending drops the cuts that the server does not sort after the one before and within the
// range: keys that are equal under a collation, or that lost something on their way here.
func (s *Selection) keepAscending(ctx context.Context, r split.Range, cuts []split.Boundary) ([]split.Boundary, error) {
	for len(cuts) > 0 {
		pairs := neighbours(cuts)
		if r.Lower != nil {
			pairs = append(pairs, pairOf{r.Lower, cuts[0], 0})
		}
		if r.Upper != nil {
			pairs = append(pairs, pairOf{cuts[len(cuts)-1], r.Upper, len(cuts) - 1})
		}
		wrong, err := s.disordered(ctx, pairs)
		if err != nil || len(wrong) == 0 {
			return cuts, err
		}
		for _, i := range wrong {
			cuts[i] = nil
		}
		cuts = slices.DeleteFunc(cuts, func(b split.Boundary) bool { return b == nil })
	}
	return nil, nil
}

// Ascend reports whether the server sorts each boundary after the one before.
func (s *Selection) Ascend(ctx context.Context, cuts []split.Boundary) (bool, error) {
	wrong, err := s.disordered(ctx, neighbours(cuts))
	return len(wrong) == 0, err
}

// pairOf is two boundaries that should ascend, and the cut to blame if they do not.
type pairOf struct {
	low, high split.Boundary
	cut       int
}

func neighbours(cuts []split.Boundary) []pairOf {
	var pairs []pairOf
	for i := 1; i < len(cuts); i++ {
		pairs = append(pairs, pairOf{cuts[i-1], cuts[i], i})
	}
	return pairs
}

func (s *Selection) disordered(ctx context.Context, pairs []pairOf) ([]int, error) {
	var wrong []int
	for batch := range slices.Chunk(pairs, pairsPerStatement/max(len(s.Key.Columns), 1)) {
		b := s.builder()
		tests := make([]string, len(batch))
		for i, p := range batch {
			tests[i] = "CASE WHEN " + b.Less(p.low, p.high) + " THEN 1 ELSE 0 END"
		}
		record, err := s.db.Record(ctx, len(batch), "SELECT "+strings.Join(tests, ", "), b.args...)
		if err != nil {
			return nil, fmt.Errorf("check the order of the boundaries: %w", err)
		}
		for i, p := range batch {
			if !record.Bool(i) {
				wrong = append(wrong, p.cut)
			}
		}
	}
	return wrong, nil
}
