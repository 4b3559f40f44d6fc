package e2e_test

import (
	"slices"
	"strings"
	"testing"
)

// withCopy returns a database whose table orders has a copy in which one value differs.
func withCopy(t *testing.T) (*world, database) {
	t.Parallel()
	d := openers["SQLite"](t)
	for _, table := range []string{"orders", "orders_new"} {
		d.exec(t, "CREATE TABLE "+table+" (id INTEGER PRIMARY KEY, net int, gross int)", "INSERT INTO "+table+" VALUES (1, 10, 12)")
	}
	d.exec(t, "UPDATE orders_new SET net = 11")
	return &world{T: t}, d
}

func TestAMappedNameIsPreferredToItsNamesake(t *testing.T) {
	w, d := withCopy(t)
	_, found := w.compare(3, "diff", d.url, d.url, "--table=orders", "--map=ORDERS=orders_new")
	w.mustFind(found, "orders ROW_DIFFERENT net 'id':'1' {'source':'10','target':'11'}")

	_, found = w.compare(3, "diff", d.url, d.url, "--map=orders=orders_new", "--schema-only")
	w.mustFind(found, "orders TABLE_EXTRA", "orders_new TABLE_MISSING")

	_, found = w.compare(3, "diff", d.url, d.url, "--table=orders", "--map=orders.net=gross")
	w.mustFind(found, "orders SAME_TABLE", "orders COLUMN_EXTRA net", "orders COLUMN_MISSING gross",
		"orders ROW_DIFFERENT net 'id':'1' {'source':'10','target':'12'}")
}

func TestAMappingOfNothingIsRefused(t *testing.T) {
	w, d := withCopy(t)
	for _, command := range []string{"diff", "discover"} {
		for _, name := range []string{"ordrs", "orders.nett", "other.net"} {
			p := w.wait(w.start(command, d.url, d.url, "--table=orders", "--map="+name+"=orders_new"))
			if p.code != 1 || !strings.Contains(p.stderr.String(), `no table or column \"`+name+`\"`) {
				t.Errorf("%s, %s: exit %d\n%s", command, name, p.code, &p.stderr)
			}
		}
	}
	// A misspelt table may be the name of some column.
	w.mustRefuse(1, "is a column of the source", "diff", d.url, d.url, "--table=orders", "--map=net=orders_new")
	// One list serves for all of a database.
	w.compare(0, "diff", d.url, d.url, "--table=orders", "--map=orders_new.net=gross")
}

func TestComparingATableWithItselfDrawsAWarning(t *testing.T) {
	w, d := withCopy(t)
	_, found := w.compare(0, "diff", d.url, d.url, "--table=orders")
	w.mustFind(found, "orders SAME_TABLE")
	_, found = w.compare(0, "diff", d.url, d.url, "--table=orders", "--target-where=id > 0")
	w.mustFind(found)
}

// mustRefuse runs a command that must fail with a code, and say something.
func (w *world) mustRefuse(code int, saying string, words ...string) {
	w.Helper()
	if p := w.wait(w.start(words...)); p.code != code || !strings.Contains(p.stdout.String()+p.stderr.String(), saying) {
		w.Errorf("%v: exit %d, want %d and %q\n%s%s", words, p.code, code, saying, &p.stdout, &p.stderr)
	}
}

func TestNamesThatCouldMeanTwoThingsAreRefused(t *testing.T) {
	t.Parallel()
	w, source, target := &world{T: t}, openers["SQLite"](t), openers["SQLite"](t)
	source.exec(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, total int, amount int)", "INSERT INTO t VALUES (1, 5, 100)")
	target.exec(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, total int)", "INSERT INTO t VALUES (1, 999)", "CREATE TABLE u (id int)")
	w.mustRefuse(1, "either side's column", "diff", source.url, target.url, "--table=t", "--map=amount=total", "--exclude-columns=total")
	w.mustRefuse(1, "either side's column", "diff", target.url, source.url, "--table=t", "--map=total=amount", "--exclude-columns=total")
	w.compare(0, "diff", source.url, target.url, "--table=t", "--map=amount=total", "--exclude-columns=total,amount")
	_, found := w.compare(3, "discover", source.url, target.url, "--table=t", "--map=amount=total", "--exclude-columns=amount")
	if !slices.Contains(found, "t COLUMN_MISSING total") {
		t.Errorf("got %q", found)
	}
	w.mustRefuse(2, "is mapped to both", "diff", source.url, target.url, "--map=t=u", "--map=total=total,t=t")
	w.mustRefuse(2, "is not source=target", "diff", source.url, target.url, "--map=t")
	for _, tables := range []string{"t,u", "t,u*"} {
		w.mustRefuse(1, "there is no table or view", "discover", source.url, target.url, "--table="+tables)
	}
}

func TestATablesMappingLeavesAColumnOfItsName(t *testing.T) {
	t.Parallel()
	w, d := &world{T: t}, openers["SQLite"](t)
	d.exec(t, "CREATE TABLE status (id INTEGER PRIMARY KEY, status int)", "CREATE TABLE statuses (id INTEGER PRIMARY KEY, status int)")
	_, found := w.compare(0, "diff", d.url, d.url, "--table=status", "--map=status=statuses")
	w.mustFind(found)
}

func TestNamesThatDifferOnlyInCaseAreToldApart(t *testing.T) {
	t.Parallel()
	w, source, target := &world{T: t}, openers["Postgres"](t), openers["Postgres"](t)
	const columns = ` (id int PRIMARY KEY, "Note" int, note int)`
	source.exec(t, `CREATE TABLE "Orders"`+columns, "CREATE TABLE orders"+columns, "INSERT INTO orders VALUES (1, 1, 1)")
	target.exec(t, "CREATE TABLE archive"+columns, "CREATE TABLE orders"+columns, "INSERT INTO orders VALUES (1, 1, 2)")
	_, found := w.compare(3, "diff", source.url, target.url, "--map=Orders=archive", "--table=*")
	w.mustFind(found, "orders ROW_DIFFERENT note 'id':'1' {'source':'1','target':'2'}")
	w.compare(0, "diff", source.url, target.url, "--table=orders", "--map=Orders=archive", "--exclude-columns=Note,note")
	for _, command := range []string{"diff", "discover"} {
		w.mustRefuse(1, "exclude each of them", command, source.url, target.url, "--table=orders", "--exclude-columns=Note")
	}
	w.mustRefuse(1, "exact letter case", "diff", source.url, target.url, "--table=ORDERS")
	w.mustRefuse(1, "exact letter case", "diff", target.url, source.url, "--table=ORDERS")
}

func TestSchemasPair(t *testing.T) {
	t.Parallel()
	w, d, other, flat := &world{T: t}, openers["Postgres"](t), openers["Postgres"](t), openers["SQLite"](t)
	d.exec(t, "CREATE SCHEMA a", "CREATE SCHEMA b", "CREATE TABLE b.u (id int PRIMARY KEY)", "CREATE TABLE t (id int PRIMARY KEY)",
		"CREATE TABLE a.t (id int PRIMARY KEY)", "CREATE TABLE b.t (id int PRIMARY KEY)", "INSERT INTO b.t VALUES (1)")
	other.exec(t, "CREATE SCHEMA b", "CREATE TABLE b.u (id int PRIMARY KEY)")
	flat.exec(t, "CREATE TABLE copy (id INTEGER PRIMARY KEY)")
	const extra = "t ROW_EXTRA 'id':'1' {'source':'0','target':'1'}"

	_, found := w.compare(3, "diff", d.url+"&search_path=a", d.url+"&search_path=b", "--table=*")
	w.mustFind(found, extra, "u TABLE_EXTRA")
	_, found = w.compare(3, "diff", d.url+"&search_path=a", other.url+"&search_path=b", "--table=u")
	w.mustFind(found, "u TABLE_EXTRA")
	_, found = w.compare(0, "diff", d.url, other.url+"&search_path=b", "--table=b.u")
	w.mustFind(found)
	_, found = w.compare(3, "diff", d.url, d.url, "--table=a.t", "--map=a.t=b.t")
	w.mustFind(found, extra)
	w.mustRefuse(1, "does not name the table a.t", "diff", d.url, d.url, "--table=a.t", "--map=t=b.t")
	w.compare(0, "diff", flat.url, d.url, "--table=copy", "--map=copy=b.u")
}
