// Package chrig gives a test a ClickHouse database of its own: on the server
// that OBSERVER_TEST_CLICKHOUSE_DSN names, or else on the engine in CHDB_LIB.
package chrig

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"

	"taintobserver/test/testrig"
)

// external is a server of the developer's own. Its one user takes every part.
var external = os.Getenv("OBSERVER_TEST_CLICKHOUSE_DSN")

// NeedUsers skips a test of passwords or rights on a server that lacks this package's users.
func NeedUsers(t testing.TB) {
	if external != "" {
		t.Skip("the server in OBSERVER_TEST_CLICKHOUSE_DSN has one user")
	}
}

// DSN names, over HTTP, a database that does not exist yet and that is dropped after the test.
// Its user has the rights that the manual gives the observer.
func DSN(t testing.TB) string {
	t.Helper()
	dsn := parse(t, external)
	if external == "" {
		s := sharedServer(t)
		dsn = s.url("http", s.http)
	}
	admin, database := open(t, dsn.String()), newName()
	t.Cleanup(func() {
		if err := admin.Exec(context.Background(), "DROP DATABASE IF EXISTS "+database); err != nil {
			t.Error(err)
		}
	})
	dsn.Path = "/" + database
	return As(t, "observer", dsn.String())
}

// Databases returns the DSN of a new database on each call.
type Databases func(t testing.TB) (dsn string)

// Native is DSN for the native protocol. The engine, unlike a server, aborts when a native connection
// fails: on an unknown database, a wrong password, or a client that is killed in mid-query.
// So the test gets an engine of its own, and each database exists, empty, from the start.
func Native(t testing.TB) Databases {
	t.Helper()
	if external != "" {
		return DSN
	}
	s := ownServer(t)
	return func(t testing.TB) string {
		native, _ := s.newDatabase(t)
		return native
	}
}

// Both returns two DSNs of one database, on an engine like that of Native.
func Both(t testing.TB) (native, http string) {
	t.Helper()
	if external != "" {
		dsn := DSN(t)
		return dsn, dsn
	}
	return ownServer(t).newDatabase(t)
}

func (s *server) newDatabase(t testing.TB) (native, http string) {
	database := newName()
	testrig.Check(t, open(t, s.url("http", s.http).String()).Exec(t.Context(), "CREATE DATABASE "+database))
	return As(t, "observer", s.url("clickhouse", s.native).JoinPath(database).String()), As(t, "observer", s.url("http", s.http).JoinPath(database).String())
}

// EachProtocol runs a test over HTTP, and over the native protocol.
func EachProtocol(t *testing.T, test func(t *testing.T, newDSN Databases)) {
	t.Run("http", func(t *testing.T) { test(t, DSN) })
	t.Run("native", func(t *testing.T) { test(t, Native(t)) })
}

func newName() string { return databasePrefix + strings.ToLower(rand.Text()) }

// As returns the DSN with another user: observer, grafana, or the administrator, default.
func As(t testing.TB, user, dsn string) string {
	t.Helper()
	if external != "" {
		return dsn
	}
	u := parse(t, dsn)
	if u.User = url.User(user); user != "default" {
		u.User = url.UserPassword(user, Password)
	}
	return u.String()
}

// Connect opens the administrator's connection, for the test's own queries.
func Connect(t testing.TB, dsn string) clickhouse.Conn {
	t.Helper()
	return open(t, As(t, "default", dsn))
}

// ConnectAsGrafana opens a connection as the read-only user.
func ConnectAsGrafana(t testing.TB, dsn string) clickhouse.Conn {
	t.Helper()
	return open(t, As(t, "grafana", dsn))
}

func open(t testing.TB, dsn string) clickhouse.Conn {
	t.Helper()
	options, err := clickhouse.ParseDSN(dsn)
	testrig.Check(t, err)
	conn, err := clickhouse.Open(options)
	testrig.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Value returns the one value that a query selects.
func Value[T any](t testing.TB, conn clickhouse.Conn, query string, args ...any) T {
	t.Helper()
	var value T
	if err := conn.QueryRow(t.Context(), query, args...).Scan(&value); err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return value
}

func parse(t testing.TB, dsn string) *url.URL {
	t.Helper()
	u, err := url.Parse(dsn)
	testrig.Check(t, err)
	return u
}
