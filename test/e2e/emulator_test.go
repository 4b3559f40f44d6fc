package e2e_test

import (
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"cloud.google.com/go/bigquery"
	"google.golang.org/api/option"

	"splitsync/test/harness"
)

// emulator starts goccy/bigquery-emulator with an empty dataset. It returns a client of it,
// and the count of splitsync's queries that lacked the cap on bytes billed.
func (w *world) emulator() (client *bigquery.Client, uncapped *atomic.Int64) {
	program := os.Getenv("TEST_BIGQUERY_EMULATOR")
	if program == "" {
		w.Skip("`make test-bigquery` builds the emulator, and runs this")
	}
	address := closedPort(w.T)
	_, port, _ := net.SplitHostPort(address)
	_, grpcPort, _ := net.SplitHostPort(closedPort(w.T))
	server := exec.Command(program, "--project="+project, "--dataset="+dataset, "--host=127.0.0.1", "--port="+port, "--grpc-port="+grpcPort)
	server.Dir = w.TempDir()
	server.Env = []string{"TMPDIR=" + server.Dir, "HOME=" + server.Dir}
	w.must(server.Start())
	w.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	w.await("the emulator", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	uncapped, forward := new(atomic.Int64), httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	front := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if strings.Contains(string(body), "SELECT") && !strings.Contains(string(body), `"maximumBytesBilled":"100000000000"`) {
			uncapped.Add(1)
		}
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		forward.ServeHTTP(rw, r)
	}))
	w.Cleanup(front.Close)
	w.env = append(w.env, "BIGQUERY_EMULATOR_HOST="+front.URL)
	client, err := bigquery.NewClient(w.Context(), project, option.WithEndpoint("http://"+address), option.WithoutAuthentication())
	w.must(err)
	return client, uncapped
}

func (w *world) inBigQuery(client *bigquery.Client, statement string) {
	w.Helper()
	job, err := client.Query(statement).Run(w.Context())
	w.must(err)
	status, err := job.Wait(w.Context())
	w.must(err)
	w.must(status.Err())
}

func TestEmulatorShowsEachKindOfDifferenceFromEachEngine(t *testing.T) {
	outer := &world{T: t}
	client, uncapped := outer.emulator()
	datasets := 0
	all := maps.Clone(openers)
	all["BigQuery"] = func(t *testing.T) database {
		datasets++
		return (&world{T: t}).mirrored(client, fmt.Sprint("mirror", datasets))
	}
	for from, openSource := range all {
		for to, openTarget := range all {
			if from != "BigQuery" && to != "BigQuery" {
				continue
			}
			t.Run(from+"_"+to, func(t *testing.T) {
				if _, err := os.Stat("/opt/babelfish"); strings.Contains(from+to, "SQLServer") && err != nil && os.Getenv("TEST_SQLSERVER_URL") == "" {
					t.Skip("this needs a live server")
				}
				plantAndFind(&world{T: t, env: outer.env}, openSource(t), openTarget(t))
			})
		}
	}
	if n := uncapped.Load(); n > 0 {
		t.Errorf("%d queries had no cap on bytes billed", n)
	}
}

// The emulator cannot judge a load, so the target is filled as a sync would fill it.
func TestEmulatorIsVerifiedInEveryType(t *testing.T) {
	source := openers["Postgres"](t)
	w := &world{T: t, env: []string{
		"DB_URL=" + source.url, "DB_TABLE=t", "GCS_BUCKET=" + bucket, "STORAGE_EMULATOR_HOST=" + harness.GCS(t, bucket).URL,
		"TARGET_GCP_PROJECT=" + project, "BQ_DATASET=" + dataset,
	}}
	client, _ := w.emulator()
	source.exec(t, "CREATE TABLE t (id int PRIMARY KEY, b boolean, f float8, n numeric(9,2), big numeric, d date, tm time, dt timestamp, tz timestamptz, y bytea, s text)",
		`INSERT INTO t VALUES (1, true, 0.1, 1.5, 1234567.123456789012345678, '2024-02-29', '23:59:59.5', '2024-01-02 03:04:05.123456', '2024-01-01 00:00+01', '\x00ff', 'é')`)
	w.inBigQuery(client, "CREATE TABLE shop.t (id INT64, b BOOL, f FLOAT64, n NUMERIC, big BIGNUMERIC, d DATE, tm TIME, dt DATETIME, tz TIMESTAMP, y BYTES, s STRING)")
	w.inBigQuery(client, `INSERT INTO shop.t (id, b, f, n, big, d, tm, dt, tz, y, s) VALUES (1, true, 0.1, NUMERIC '1.5', BIGNUMERIC '1234567.123456789012345678', DATE '2024-02-29',
 TIME '23:59:59.5', DATETIME '2024-01-02 03:04:05.123456', TIMESTAMP '2023-12-31 23:00:00+00', FROM_HEX('00ff'), 'é')`)
	_, found := w.compare(0, "verify")
	w.mustFind(found)
	w.inBigQuery(client, "UPDATE shop.t SET s = 'e' WHERE id = 1")
	_, found = w.compare(3, "verify")
	w.mustFind(found, "t ROW_DIFFERENT s 'id':'1' {'source':'é','target':'e'}")
	_, found = w.compare(0, "diff", "bigquery://"+project+"/"+dataset, source.url, "--where=id = 2")
	if slices.ContainsFunc(found, func(line string) bool { return strings.Contains(line, "ROW_") }) {
		t.Errorf("got %q", found)
	}
}

func TestEmulatorIsReconciledAndJudged(t *testing.T) {
	b := newBooks(t, "SQLite", "SQLite")
	client, _ := b.emulator()
	const there = "bigquery://" + project + "/" + dataset
	b.env = append(b.env, "B="+there)
	b.a.exec(t, "CREATE TABLE t (id int, shop text, day date, n real); INSERT INTO t VALUES (1, 'O''x', '2024-01-02', 1.5), (2, 'fine', '2024-01-02', 1)")
	b.inBigQuery(client, "CREATE TABLE shop.t (id INT64, shop STRING, day DATE, n INT64)")
	b.inBigQuery(client, `INSERT INTO shop.t (id, shop, day, n) VALUES (1, "O'x", DATE '2024-01-02', 3), (2, 'fine', DATE '2024-01-02', 1)`)
	b.write(`
  c:
    key: [shop, day]
    queries:
      - select shop, day, sum(n) as n from t group by shop, day
      - select shop, day, sum(n) as n from shop.t where day <= {{ today }} group by shop, day
    drill:
      key: id
      queries:
        - select id, n from t where {{ parent "shop" "day" }}
        - select id, n from shop.t where {{ parent "shop" "day" }}
`)
	b.expect(3, "", "c different", "c ROW_DIFFERENT n id=1 deviation=-100% source=1.5 target=3")
	if _, found := b.compare(3, "discover", b.a.url, there); !slices.Contains(found, "t NON_INTEGER n") {
		t.Errorf("got %q", found)
	}
}
