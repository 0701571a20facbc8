package testrig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"testing"
	"time"
)

// KeyPair is a certificate for loopback, and its key, as files.
type KeyPair struct {
	CertFile, KeyFile string

	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewCA returns a self-signed authority.
func NewCA(t testing.TB) *KeyPair {
	t.Helper()
	return issue(t, nil, &x509.Certificate{Subject: pkix.Name{CommonName: "test CA " + rand.Text()}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
}

// Issue returns a certificate that is good for a server and for a client.
func (ca *KeyPair) Issue(t testing.TB, name string, organizations ...string) *KeyPair {
	t.Helper()
	return issue(t, ca, &x509.Certificate{
		Subject: pkix.Name{CommonName: name, Organization: organizations}, DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
}

func issue(t testing.TB, ca *KeyPair, template *x509.Certificate) *KeyPair {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	if ca == nil {
		ca = &KeyPair{certificate: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.certificate, &key.PublicKey, ca.key)
	Check(t, err)
	certificate, err := x509.ParseCertificate(der)
	Check(t, err)
	keyDER, err := x509.MarshalECPrivateKey(key)
	Check(t, err)
	return &KeyPair{
		CertFile:    WriteFile(t, "tls.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))),
		KeyFile:     WriteFile(t, "tls.key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}))),
		certificate: certificate, key: key,
	}
}

// Client returns one that trusts the authority alone, and shows any certificates that are given.
func (ca *KeyPair) Client(show ...*KeyPair) *http.Client {
	config := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	config.RootCAs.AddCert(ca.certificate)
	for _, pair := range show {
		config.Certificates = append(config.Certificates, tls.Certificate{Certificate: [][]byte{pair.certificate.Raw}, PrivateKey: pair.key})
	}
	return &http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}, Timeout: Patience}
}
