package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	store "taintobserver/store/clickhouse"
	"taintobserver/test/testrig"
	"taintobserver/test/testrig/chrig"
)

func TestTheManualHasEveryColumnAndItsQueriesRun(t *testing.T) {
	manual, err := os.ReadFile(testrig.Path("docs", "clickhouse.md"))
	testrig.Check(t, err)
	dsn := chrig.DSN(t)
	s, err := store.Open(dsn, store.Options{})
	testrig.Check(t, err)
	defer s.Close()
	_, err = s.Migrate(t.Context())
	testrig.Check(t, err)
	conn := chrig.ConnectAsGrafana(t, dsn)

	columns := run(t, conn, "SELECT table, name FROM system.columns WHERE database = currentDatabase() AND NOT startsWith(table, 'store_')").rows
	for _, column := range columns {
		_, section, _ := strings.Cut(string(manual), "### `"+column["table"]+"`")
		if section, _, _ = strings.Cut(section, "\n#"); !strings.Contains(section, "`"+column["name"]+"`") {
			t.Errorf("docs/clickhouse.md lacks %s.%s", column["table"], column["name"])
		}
	}
	examples := regexp.MustCompile(`(?m)^SELECT [^;]+`).FindAllString(string(manual), -1)
	for _, example := range examples {
		run(t, conn, example)
	}
	if len(columns) == 0 || len(examples) == 0 {
		t.Errorf("checked %d columns and %d examples", len(columns), len(examples))
	}
}

func TestGrafanasUserCanOnlyRead(t *testing.T) {
	chrig.NeedUsers(t)
	dsn := chrig.Native(t)(t)
	s, err := store.Open(dsn, store.Options{})
	testrig.Check(t, err)
	defer s.Close()
	_, err = s.Migrate(t.Context())
	testrig.Check(t, err)
	grafana := chrig.ConnectAsGrafana(t, dsn)
	for statement, refusal := range map[string]string{
		"INSERT INTO store_migrations (version) SELECT 99": "Not enough privileges",
		"DROP VIEW findings":                                   "Not enough privileges",
		"SELECT * FROM system.processes":                       "Not enough privileges",
		"SELECT * FROM findings SETTINGS max_memory_usage = 0": "should not be changed",
	} {
		if err := grafana.Exec(t.Context(), statement); err == nil || !strings.Contains(err.Error(), refusal) {
			t.Errorf("%s: got %v, want %q", statement, err, refusal)
		}
	}
}
