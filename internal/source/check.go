package source

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"splitsync/checksum"
	"splitsync/split"
)

// ErrMasked means that the server hid the values that say which split a row is in.
var ErrMasked = errors.New("the server masks the values that the check rests on")

// lane is a row's value in a lane, and the aggregate that folds it.
type lane struct{ value, total string }

func (s *Selection) lanes(wanted checksum.Lanes) []lane {
	var lanes []lane
	totals := s.db.Lanes.Totals()
	if wanted.CRC {
		lanes = append(lanes, lane{s.crc, totals.XOR})
	}
	if wanted.Hash {
		lanes = append(lanes, lane{s.hash, totals.Sum})
	}
	if wanted.Version {
		lanes = append(lanes, lane{s.version, totals.Sum})
	}
	return lanes
}

// SplitsPerCheck returns how many splits of a seekable key suit one Check. It spares round trips,
// and leaves enough statements to keep each thread busy.
func (s *Selection) SplitsPerCheck(wanted checksum.Lanes) int {
	const most, longestStatement = 16, 64 << 10
	length := 1 + len(s.Where)
	for _, l := range s.lanes(wanted) {
		length += len(l.value)
	}
	return min(max(longestStatement/length, 1), most)
}

// seeks returns a statement with one seek and one aggregate for each split.
func (b *builder) seeks(span split.Span, lanes []lane) string {
	totals := b.selection.db.Lanes.Totals().Count
	for _, l := range lanes {
		totals += ", " + fmt.Sprintf(l.total, l.value)
	}
	parts := make([]string, span.Len())
	for n := range parts {
		parts[n] = fmt.Sprintf("SELECT %d, %s%s", n, totals, b.from(span.Part(n)))
	}
	return strings.Join(parts, " UNION ALL ")
}

// groupedScan returns a statement that passes over the table once.
func (b *builder) groupedScan(span split.Span, lanes []lane) string {
	inner, outer := b.number(span)+" AS n", "n, "+b.selection.db.Lanes.Totals().Count
	for i, l := range lanes {
		alias := fmt.Sprint("lane", i)
		inner, outer = inner+", "+l.value+" AS "+alias, outer+", "+fmt.Sprintf(l.total, alias)
	}
	return fmt.Sprintf("SELECT %s FROM (SELECT %s%s) AS lanes GROUP BY n", outer, inner, b.from(span.Range))
}

// Check has the server compute the fingerprint of each split of a span, in one statement.
func (s *Selection) Check(ctx context.Context, span split.Span, lanes checksum.Lanes) ([]checksum.Fingerprint, error) {
	b, values := s.builder(), s.lanes(lanes)
	write := b.groupedScan
	if span.Len() == 1 || s.Key.Seekable && span.Buckets == 0 {
		write = b.seeks
	}
	query := write(span, values)
	return s.fingerprints(ctx, b.statement(query), span, lanes)
}

// fingerprints runs a statement that gives each split's position, count and lanes.
func (s *Selection) fingerprints(ctx context.Context, st Statement, span split.Span, lanes checksum.Lanes) ([]checksum.Fingerprint, error) {
	records, err := s.db.Records(ctx, 2+len(s.lanes(lanes)), st.SQL, st.Args...)
	if err != nil {
		return nil, fmt.Errorf("check fingerprints: %w", err)
	}
	prints := make([]checksum.Fingerprint, span.Len())
	for i := range prints {
		prints[i] = checksum.Empty(lanes)
	}
	for _, record := range records {
		n, err := strconv.Atoi(record.Text(0))
		if err != nil || n < 0 || n >= len(prints) || prints[n].Count > 0 {
			return nil, ErrMasked
		}
		if record.Text(1) == "0" {
			continue
		}
		if prints[n], err = parseTotals(record, lanes); err != nil {
			return nil, fmt.Errorf("check fingerprints: %w", err)
		}
	}
	return prints, nil
}

// parseTotals leaves a lane unknown if the server gave NULL for it.
func parseTotals(record Record, lanes checksum.Lanes) (f checksum.Fingerprint, err error) {
	f.Count, err = strconv.ParseInt(record.Text(1), 10, 64)
	i := 1
	given := func(wanted bool) bool {
		if wanted {
			i++
		}
		return wanted && err == nil && record.Text(i) != ""
	}
	if given(lanes.CRC) {
		f.CRC = new(int32(record.Int(i)))
	}
	if given(lanes.Hash) {
		f.Hash = new(checksum.Sum)
		err = f.Hash.UnmarshalText(record.row[i].Data)
	}
	if given(lanes.Version) {
		f.Version = new(checksum.Sum)
		err = f.Version.UnmarshalText(record.row[i].Data)
	}
	return f, err
}
