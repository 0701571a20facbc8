package kafka

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"

	kafkago "github.com/segmentio/kafka-go"
)

// setupError is a fault that waiting will not cure.
type setupError struct{ error }

func (e setupError) Unwrap() error { return e.error }

// explain names the likely cause of a client's error, which is often a bare EOF.
func (c Config) explain(err error) error {
	brokers := strings.Join(c.Brokers, ",")
	setup := func(format string, args ...any) error {
		return setupError{fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err)}
	}
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	var certificate *tls.CertificateVerificationError
	var alert *net.OpError
	var notTLS tls.RecordHeaderError
	switch {
	case errors.Is(err, kafkago.UnknownTopicOrPartition):
		return setupError{fmt.Errorf("topic %q does not exist on %s, or this user may not see it", c.Topic, brokers)}
	case errors.Is(err, kafkago.TopicAuthorizationFailed):
		return setup("this user may not read topic %q", c.Topic)
	case errors.Is(err, kafkago.GroupAuthorizationFailed):
		return setup("this user may not join group %q", c.Group)
	case errors.Is(err, kafkago.InvalidSessionTimeout):
		return setup("%s does not allow a session timeout of %s", brokers, c.SessionTimeout)
	case errors.Is(err, kafkago.UnsupportedSASLMechanism), errors.Is(err, kafkago.IllegalSASLState):
		return setup("%s does not offer SASL %s", brokers, c.SASL)
	case errors.Is(err, kafkago.SASLAuthenticationFailed):
		return setup("%s refused the password of user %q (SASL %s)", brokers, c.Username, c.SASL)
	case errors.As(err, &certificate):
		return setup("the certificate of %s is not trusted", brokers)
	case errors.As(err, &alert) && alert.Op == "remote error":
		return setup("%s refused the TLS handshake: check whether it wants a client certificate", brokers)
	case errors.As(err, &notTLS):
		return setup("%s does not speak TLS", brokers)
	// A proxy with no broker behind it hangs up too, so waiting may cure these.
	case hungUp && c.SASL != "":
		return fmt.Errorf("%s hung up on user %q; if the broker is running, check the password, the mechanism (%s), and whether it expects TLS: %w",
			brokers, c.Username, c.SASL, err)
	case hungUp:
		return fmt.Errorf("%s hung up; if the broker is running, check whether it expects TLS or SASL: %w", brokers, err)
	}
	return fmt.Errorf("cannot read topic %q on %s: %w", c.Topic, brokers, err)
}
