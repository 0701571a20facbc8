package clickhouse

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"taintobserver/test/testrig"
	"taintobserver/test/testrig/chrig"
)

// The engine has no replicated tables to sync, so the first statement notes the port of its connection instead.
func TestTwoStatementsShareAConnection(t *testing.T) {
	const ownPort = "(SELECT port FROM system.processes WHERE query_id = queryID())"
	chrig.EachProtocol(t, func(t *testing.T, newDSN chrig.Databases) {
		s := open(t, chrig.As(t, "default", newDSN(t)), Options{})
		_, err := s.Migrate(t.Context())
		testrig.Check(t, err)
		testrig.Check(t, s.conn.Exec(t.Context(), "CREATE TABLE ports (call UInt32, port UInt16) ENGINE = Memory"))
		var readers sync.WaitGroup
		for reader := range 6 {
			readers.Go(func() {
				for call := 10 * reader; call < 10*reader+5; call++ {
					var same uint64
					err := s.pinned.queryAfter(t.Context(), fmt.Sprintf("INSERT INTO ports SELECT %d, %s", call, ownPort),
						fmt.Sprintf("SELECT count() FROM ports WHERE call = %d AND port = %s", call, ownPort), nil,
						func(rows driver.Rows) error { rows.Next(); return rows.Scan(&same) })
					if err != nil || same != 1 {
						t.Errorf("call %d: %d first statements came on the query's connection, want 1: %v", call, same, err)
					}
				}
			})
		}
		readers.Wait()
	})
}

func TestAQueryOnANewConnectionIsNotRead(t *testing.T) {
	unread := func(t *testing.T, dsn string) {
		err := open(t, dsn, Options{}).pinned.queryAfter(t.Context(), "SELECT 1", "SELECT 2", nil, func(driver.Rows) error { return nil })
		if !errors.Is(err, errReconnected) {
			t.Errorf("got %v, want %v", err, errReconnected)
		}
	}
	chrig.NeedUsers(t)
	t.Run("the driver finds it too old", func(t *testing.T) { unread(t, chrig.Native(t)(t)+"?conn_max_lifetime=1ns") })
	t.Run("a proxy closes it", func(t *testing.T) {
		dsn, err := url.Parse(chrig.DSN(t))
		testrig.Check(t, err)
		_, err = open(t, dsn.String(), Options{}).Migrate(t.Context())
		testrig.Check(t, err)
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: dsn.Host})
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Connection", "close")
			proxy.ServeHTTP(w, r)
		}))
		defer server.Close()
		dsn.Host = server.Listener.Addr().String()
		unread(t, dsn.String())
	})
}

// The server looks at the user's rights first, and at the table's engine second.
func TestAReadOfReplicatedTablesSyncsFirstWithTheDocumentedRights(t *testing.T) {
	s := open(t, chrig.DSN(t), Options{})
	schema, err := s.ready(t.Context())
	testrig.Check(t, err)
	schema.replicated = true
	if _, err := s.Clusters(t.Context()); err == nil || !strings.Contains(err.Error(), "is not replicated") {
		t.Errorf("got %v, want the server's refusal to sync a plain table", err)
	}
}
