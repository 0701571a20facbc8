package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
)

// endpoint is an address to listen on, and the flag that gave it.
type endpoint struct {
	flag    string
	address *net.TCPAddr
}

// endpoints resolves --listen and --ingest-listen, and refuses one that would be open to all.
func (o *Options) endpoints() ([]endpoint, error) {
	var all []endpoint
	for _, flag := range []struct{ name, value string }{{"--listen", o.Listen}, {"--ingest-listen", o.IngestListen}} {
		if flag.value == "" && len(all) > 0 {
			continue
		}
		address, err := net.ResolveTCPAddr("tcp", flag.value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag.name, err)
		}
		if !address.IP.IsLoopback() && o.TokenFile == "" && o.ClientCA == "" && !o.AllowAnonymous {
			return nil, fmt.Errorf("%s %s is open to other hosts, and anyone could forge events or read findings: add --token-file or --client-ca, or --allow-anonymous", flag.name, flag.value)
		}
		all = append(all, endpoint{flag.name, address})
	}
	return all, nil
}

func (s *Server) listen(ctx context.Context, endpoints []endpoint) error {
	for _, e := range endpoints {
		if !e.address.IP.IsLoopback() && s.opts.TokenFile != "" && s.files.certificates == nil {
			s.log.Warn().Stringer("address", e.address).Msg("tokens travel in the clear unless a proxy adds TLS, and an apiserver sends none over plain HTTP")
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", e.address.String())
		if err != nil {
			return fmt.Errorf("%s: %w", e.flag, err)
		}
		s.closers = append(s.closers, func() error {
			if err := listener.Close(); !errors.Is(err, net.ErrClosed) {
				return err
			}
			return nil
		})
		if s.files.certificates != nil {
			listener = tls.NewListener(listener, s.files.certificates.Config())
		}
		s.listeners = append(s.listeners, listener)
	}
	return nil
}

// URL is that of --listen.
func (s *Server) URL() string { return s.urlOf(s.listeners[0]) }

func (s *Server) urlOf(listener net.Listener) string {
	scheme, address := "http", listener.Addr().(*net.TCPAddr)
	if s.files.certificates != nil {
		scheme = "https"
	}
	host := address.IP.String()
	if address.IP.IsUnspecified() {
		name, _ := os.Hostname()
		host = cmp.Or(name, "localhost")
	}
	return scheme + "://" + net.JoinHostPort(host, strconv.Itoa(address.Port))
}

func (s *Server) externalURL() string {
	return strings.TrimSuffix(cmp.Or(s.opts.ExternalURL, s.URL()), "/")
}
