// Package chrig gives a test a ClickHouse database of its own: on the server
// that OBSERVER_TEST_CLICKHOUSE_DSN names, or else on the engine in CHDB_LIB.
package chrig

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"

	"taintobserver/test/testrig"
)

// startFront leaves the front's standard input open, so that the front ends when this process does.
var startFront = sync.OnceValues(func() (string, error) {
	log, err := os.CreateTemp("", "chfront-log")
	if err != nil {
		return "", err
	}
	defer os.Remove(log.Name())
	defer log.Close()

	front := exec.Command("go", "run", "./test/testrig/chfront")
	front.Dir, front.Env, front.Stderr = testrig.Path(), append(os.Environ(), "TZ=UTC"), log
	if _, err := front.StdinPipe(); err != nil {
		return "", err
	}
	out, err := front.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := front.Start(); err != nil {
		return "", err
	}
	address, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		text, _ := os.ReadFile(log.Name())
		return "", fmt.Errorf("chfront did not start: %w\n%s", err, text)
	}
	go func() { _ = front.Wait() }() // keeps the pipe from the garbage collector
	return "http://" + strings.TrimSpace(address), nil
})

// DSN names a database that does not exist yet, and that is dropped after the test.
func DSN(t testing.TB) string {
	t.Helper()
	server := os.Getenv("OBSERVER_TEST_CLICKHOUSE_DSN")
	if server == "" {
		if os.Getenv("CHDB_LIB") == "" {
			testrig.Missing(t, "set CHDB_LIB to libchdb.so (.ci/install-tools installs it), or OBSERVER_TEST_CLICKHOUSE_DSN to a server")
		}
		var err error
		if server, err = startFront(); err != nil {
			t.Fatal(err)
		}
	}
	admin := Connect(t, server)
	database := "test_" + strings.ToLower(rand.Text())
	t.Cleanup(func() {
		if err := admin.Exec(context.Background(), "DROP DATABASE IF EXISTS "+database); err != nil {
			t.Error(err)
		}
	})
	dsn := parse(t, server)
	dsn.Path = "/" + database
	return dsn.String()
}

// Connect opens a connection for the test's own queries.
func Connect(t testing.TB, dsn string) clickhouse.Conn {
	t.Helper()
	options, err := clickhouse.ParseDSN(dsn)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := clickhouse.Open(options)
	if err != nil {
		t.Fatal(err)
	}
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
	if err != nil {
		t.Fatal(err)
	}
	return u
}
