package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"taintobserver/test/testrig"
	"taintobserver/test/testrig/kafkarig"
)

// securedTopic needs TLS, and has one user for each SASL mechanism, named after it.
func securedTopic(t *testing.T) (*kafkarig.Topic, Config) {
	https := httptest.NewTLSServer(nil) // for its certificate
	https.Close()
	client := &tls.Config{RootCAs: x509.NewCertPool()}
	client.RootCAs.AddCert(https.Certificate())
	options := []kfake.Opt{kfake.NumBrokers(1), kfake.TLS(&tls.Config{Certificates: https.TLS.Certificates}), kfake.EnableSASL()}
	for _, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		options = append(options, kfake.User(strings.ToUpper(mechanism), mechanism, "s3cret"))
	}
	topic := kafkarig.NewFake(t, 1, options...)
	topic.Connect(t, kgo.DialTLSConfig(client), kgo.SASL(plain.Auth{User: "plain", Pass: "s3cret"}.AsMechanism()))
	config := configFor(topic)
	config.TLS, config.SASL, config.Username, config.Password = client, "plain", "plain", "s3cret"
	return topic, config
}

func TestTLSAndSASL(t *testing.T) {
	t.Parallel()
	topic, config := securedTopic(t)
	topic.Produce(t, message(0, event(1)))
	for _, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		config.SASL, config.Username, config.Group = mechanism, mechanism, mechanism
		var sink recorder
		join(t, config, &sink).catchUp(t)
		wantIDs(t, &sink, "flag/e1")
	}
}

func TestWrongSettingsNameTheirCause(t *testing.T) {
	t.Parallel()
	_, right := securedTopic(t)
	for _, test := range []struct {
		cause  string
		change func(*Config)
	}{
		{`topic "typo" does not exist`, func(c *Config) { c.Topic = "typo" }},
		{"certificate", func(c *Config) { c.TLS = &tls.Config{} }},
		{"session timeout", func(c *Config) { c.SessionTimeout = 100 * time.Hour }},
		{"unknown SASL mechanism", func(c *Config) { c.SASL = "gssapi" }},
		{"needs a SASL mechanism", func(c *Config) { c.SASL = "" }},
		{"needs a Kafka user and a password", func(c *Config) { c.Password = "" }},
		{"no Kafka topic", func(c *Config) { c.Topic = "" }},
	} {
		config := right
		test.change(&config)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		source, err := New(config)
		if err == nil {
			err = source.Run(ctx, new(recorder).feed())
		}
		cancel()
		if err == nil || !strings.Contains(err.Error(), test.cause) || strings.Contains(err.Error(), "wr0ng") {
			t.Errorf("got %v, want an error about %q, without the password", err, test.cause)
		}
	}
}

// Some brokers hang up on wrong settings, and that looks like a proxy with no broker behind it.
func TestAHangUpShowsItsLikelyCause(t *testing.T) {
	t.Parallel()
	_, right := securedTopic(t)
	for _, test := range []struct {
		cause  string
		change func(*Config)
	}{
		{"password", func(c *Config) { c.SASL, c.Username, c.Password = "scram-sha-512", "scram-sha-512", "wr0ng" }},
		{"expects TLS", func(c *Config) { c.TLS = nil }},
		{"SASL", func(c *Config) { c.SASL, c.Username, c.Password = "", "", "" }},
	} {
		config := right
		test.change(&config)
		m := join(t, config, new(recorder))
		m.awaitError(t, test.cause)
		m.stop()
	}
}

func TestWaitsForBrokersThatAreNotUpYet(t *testing.T) {
	t.Parallel()
	address := testrig.FreeAddress(t)
	m := join(t, Config{Brokers: []string{address}, Topic: "audit"}, new(recorder))
	m.awaitError(t, "refused")

	listener, err := net.Listen("tcp", address)
	testrig.Check(t, err)
	go func() { // a proxy with no backend
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	m.awaitError(t, "hung up")
	_ = listener.Close()

	fake, err := kfake.NewCluster(kfake.Ports(listener.Addr().(*net.TCPAddr).Port), kfake.SeedTopics(1, "audit"))
	if err != nil {
		t.Fatal(err)
	}
	defer fake.Close()
	defer m.stop()
	m.catchUp(t)
}
