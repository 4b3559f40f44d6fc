package cli

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"splitsync/config"
	"splitsync/internal/diff"
	"splitsync/internal/finding"
	"splitsync/internal/source"
	"splitsync/internal/source/bigquery"
	"splitsync/internal/source/engines"
)

// address is a database that has yet to be opened.
type address struct {
	label   string
	speller source.Speller
	open    func(context.Context) (*source.DB, error)
}

// urlOf returns the URL that an argument is or, after env:, names.
func urlOf(argument string) string {
	if name, ok := strings.CutPrefix(argument, "env:"); ok {
		return os.Getenv(name)
	}
	return argument
}

func (a *app) parseAddress(argument string, options source.Options, maxBilled int64) (address, error) {
	raw := urlOf(argument)
	if raw == "" && argument != "" {
		return address{}, fmt.Errorf("the variable %s is not set", strings.TrimPrefix(argument, "env:"))
	}
	if strings.HasPrefix(raw, "bigquery:") {
		dataset, err := bigquery.ParseURL(raw)
		dataset.MaxBytesBilled = maxBilled
		return address{raw, bigquery.Speller, func(ctx context.Context) (*source.DB, error) { return bigquery.Open(ctx, dataset, options) }}, err
	}
	u, err := config.ParseURL(raw)
	if err != nil {
		return address{}, err
	}
	a.hide(config.Config{Source: config.Source{URL: u}}.Secrets()...)
	return address{label(u), engines.Speller(u), func(ctx context.Context) (*source.DB, error) { return engines.Open(ctx, u, options) }}, nil
}

// label names a database without its login and options.
func label(u *url.URL) string {
	if u.Opaque != "" {
		return u.Scheme + ":" + u.Opaque
	}
	return u.Scheme + "://" + strings.TrimSuffix(u.Host+u.Path+"/"+u.Query().Get("database"), "/")
}

// addChoiceFlags adds the flags that diff and discover share.
func addChoiceFlags(command *cobra.Command, choice *diff.Choice, options *source.Options) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&choice.Tables, "table", nil, "take only these `tables`, views or * patterns")
	flags.StringSliceVar(&choice.Exclude, "exclude-columns", nil, "leave these `columns` out")
	flags.BoolVar(&choice.Names.IgnoreUnderscores, "ignore-underscores", false, "pair OrderId with order_id")
	flags.StringToStringVar(&choice.Names.Mapped, "map", nil, "pair names as `source=target`: tables, columns or table.column")
	flags.IntVar(&options.Threads, "threads", automaticThreads, "statements at once on each database")
	flags.DurationVar(&options.Timeout, "db-timeout", 30*time.Minute, "longest silence from a server")
}

// onDatabases opens the databases at some URLs, and publishes what find finds in them.
func (a *app) onDatabases(ctx context.Context, command string, urls []string, o outputs, options source.Options, maxBilled int64,
	find func([]diff.Database) ([]finding.Table, error),
) (err error) {
	addresses := make([]address, len(urls))
	for i, raw := range urls {
		if addresses[i], err = a.parseAddress(raw, options, maxBilled); err != nil {
			return usageError{fmt.Errorf("URL %d: %w", i+1, err)}
		}
	}
	var databases []diff.Database
	defer func() {
		for _, db := range databases {
			_ = db.Close()
		}
	}()
	return a.publish(ctx, o, finding.Run{Command: command, Source: addresses[0].label}, func() ([]finding.Table, error) {
		for _, address := range addresses {
			db, err := address.open(ctx)
			if err != nil {
				return nil, err
			}
			databases = append(databases, diff.Database{DB: db, Label: address.label})
		}
		return find(databases)
	})
}
