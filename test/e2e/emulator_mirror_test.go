package e2e_test

import (
	"database/sql"
	"strconv"
	"strings"

	"cloud.google.com/go/bigquery"
)

// mirrored returns a database in the emulator, whose statements run in SQLite and whose tables are
// copied over by publish. The emulator's own DDL forgets NOT NULL and primary keys; its API keeps them.
func (w *world) mirrored(client *bigquery.Client, name string) database {
	d, there := openers["SQLite"](w.T), client.Dataset(name)
	w.must(there.Create(w.Context(), &bigquery.DatasetMetadata{}))
	d.url = "bigquery://" + project + "/" + name
	made := map[string]bool{}
	d.publish = func() {
		for _, record := range w.records(d.db, "SELECT name FROM sqlite_schema WHERE type = 'table'") {
			table := *record[0]
			if made[table] {
				w.must(there.Table(table).Delete(w.Context()))
			}
			w.mirror(d.db, client, there.Table(table))
			made[table] = true
		}
	}
	return d
}

var mirroredTypes = map[string]bigquery.FieldType{
	"int": bigquery.IntegerFieldType, "integer": bigquery.IntegerFieldType, "double precision": bigquery.FloatFieldType,
	"decimal": bigquery.NumericFieldType, "numeric": bigquery.NumericFieldType, "datetime": bigquery.DateTimeFieldType,
	"char": bigquery.StringFieldType, "varchar": bigquery.StringFieldType, "nvarchar": bigquery.StringFieldType,
}

func (w *world) mirror(db *sql.DB, client *bigquery.Client, table *bigquery.Table) {
	var metadata bigquery.TableMetadata
	var names, texts []string
	for _, c := range w.records(db, `SELECT name, lower(type), "notnull" FROM pragma_table_info(?)`, table.TableID) {
		native, _, _ := strings.Cut(*c[1], "(")
		metadata.Schema = append(metadata.Schema, &bigquery.FieldSchema{Name: *c[0], Type: mirroredTypes[native], Required: *c[2] == "1"})
		names, texts = append(names, "`"+*c[0]+"`"), append(texts, "CAST(`"+*c[0]+"` AS TEXT)")
	}
	var key bigquery.PrimaryKey
	for _, c := range w.records(db, "SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk", table.TableID) {
		key.Columns = append(key.Columns, *c[0])
		metadata.TableConstraints = &bigquery.TableConstraints{PrimaryKey: &key}
	}
	w.must(table.Create(w.Context(), &metadata))
	var rows []string
	for _, record := range w.records(db, "SELECT "+strings.Join(texts, ", ")+" FROM "+table.TableID) {
		literals := make([]string, len(record))
		for i, v := range record {
			switch kind := metadata.Schema[i].Type; {
			case v == nil:
				literals[i] = "NULL"
			case kind == bigquery.StringFieldType:
				literals[i] = strconv.Quote(*v)
			case kind == bigquery.NumericFieldType || kind == bigquery.DateTimeFieldType:
				literals[i] = string(kind) + " " + strconv.Quote(*v)
			default:
				literals[i] = *v
			}
		}
		rows = append(rows, "("+strings.Join(literals, ", ")+")")
	}
	if len(rows) > 0 {
		w.inBigQuery(client, "INSERT INTO "+table.DatasetID+"."+table.TableID+" ("+strings.Join(names, ", ")+") VALUES "+strings.Join(rows, ", "))
	}
}
