package auth

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"sync/atomic"
)

// Certificates are a server's TLS files, which may be replaced while it runs.
type Certificates struct {
	CertFile, KeyFile string
	// ClientCAFile, if set, verifies the certificates that clients choose to show.
	ClientCAFile string

	current atomic.Pointer[tls.Config]
}

// Load reads the files. If it fails, those that were read before stay in force.
func (c *Certificates) Load() error {
	pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	if err != nil {
		return fmt.Errorf("load %s and %s: %w", c.CertFile, c.KeyFile, err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}
	if c.ClientCAFile != "" {
		if config.ClientCAs, err = LoadPool(c.ClientCAFile); err != nil {
			return err
		}
		// Probes, Prometheus and holders of tokens show none.
		config.ClientAuth = tls.VerifyClientCertIfGiven
	}
	c.current.Store(config)
	return nil
}

// Config gives each new connection what was loaded last.
func (c *Certificates) Config() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return c.current.Load(), nil }}
}

// LoadPool reads a file of CA certificates.
func LoadPool(path string) (*x509.CertPool, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(data) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}
