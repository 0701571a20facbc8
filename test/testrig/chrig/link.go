package chrig

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// Link is a way to the server that a test can cut, to stage an outage.
type Link struct {
	// DSN reaches the database through the link.
	DSN string

	mu  sync.Mutex
	up  context.Context
	cut context.CancelFunc
}

// NewLink starts a proxy on loopback in front of the server of dsn.
func NewLink(t testing.TB, dsn string) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	u := parse(t, dsn)
	server := u.Host
	u.Host = listener.Addr().String()
	link := &Link{DSN: u.String()}
	link.Restore()
	t.Cleanup(func() {
		_ = listener.Close()
		link.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go link.relay(client, server)
		}
	}()
	return link
}

// Cut ends every connection, even in the middle of a request, and turns new ones away.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut()
}

// Restore ends the outage.
func (l *Link) Restore() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.up == nil || l.up.Err() != nil {
		l.up, l.cut = context.WithCancel(context.Background())
	}
}

func (l *Link) relay(client net.Conn, address string) {
	defer client.Close()
	l.mu.Lock()
	ctx, done := context.WithCancel(l.up)
	l.mu.Unlock()
	defer done()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		done()
	}
	go pass(server, client)
	go pass(client, server)
	<-ctx.Done()
}
