package e2e_test

import (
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
	w.mustFind(found, "orders COLUMN_EXTRA net", "orders COLUMN_MISSING gross",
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
	// One list serves for all of a database.
	w.compare(0, "diff", d.url, d.url, "--table=orders", "--map=orders_new.net=gross")
}

func TestComparingADatabaseWithItselfDrawsAWarning(t *testing.T) {
	w, d := withCopy(t)
	for flag, warns := range map[string]bool{"--table=orders": true, "--map=net=net": false, "--target-where=id > 0": false} {
		p := w.wait(w.start("diff", d.url, d.url, flag))
		if p.code != 0 || strings.Contains(p.stderr.String(), "compared with itself") != warns {
			t.Errorf("%s: exit %d\n%s", flag, p.code, &p.stderr)
		}
	}
}
