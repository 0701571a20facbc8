// Package auth says who sent a request, and what they may do.
package auth

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"taintobserver/ingest/webhook"
)

// Right is something that a caller may do.
type Right string

// The rights. None implies another.
const (
	Send Right = "send"
	Read Right = "read"
	Ack  Right = "ack"
)

var rights = []Right{Send, Read, Ack}

// certificateCluster begins the organization by which a client certificate is tied to one cluster.
const certificateCluster = "cluster:"

// Caller is who sent a request.
type Caller struct {
	// Name is empty where no authentication is asked for.
	Name   string
	Rights []Right
	// Cluster, if set, is the only one that the caller may send or read.
	Cluster string
}

// Policy is how callers are known. The zero value lets everyone do everything.
type Policy struct {
	// Tokens is nil if there is no token file.
	Tokens Tokens
	// Certificates means that the TLS server verifies client certificates.
	Certificates bool
}

// Tokens maps the hash of a token to its caller. Looking up a hash tells a timing attack nothing about a token.
type Tokens map[[sha256.Size]byte]Caller

// Denial is a refused request.
type Denial struct {
	Status int
	// Reason is one of a few words, for a metric's label.
	Reason  string
	Message string
}

func (d *Denial) Error() string { return d.Message }

// Reasons lists the values of Denial.Reason.
var Reasons = []string{"no-credentials", "unknown-token", "missing-right", "other-cluster"}

// Required reports whether callers must authenticate.
func (p *Policy) Required() bool { return p.Tokens != nil || p.Certificates }

// Check returns the caller if it has the right, for the cluster if one is named. Its error is a *Denial.
func (p *Policy) Check(r *http.Request, right Right, cluster string) (Caller, error) {
	caller, err := p.identify(r)
	switch {
	case err != nil:
		return Caller{}, err
	case !slices.Contains(caller.Rights, right):
		return Caller{}, &Denial{http.StatusForbidden, "missing-right", fmt.Sprintf("%s lacks the right to %s", caller.Name, right)}
	case caller.Cluster != "" && cluster != "" && cluster != caller.Cluster:
		return Caller{}, &Denial{http.StatusForbidden, "other-cluster", fmt.Sprintf("%s is tied to the cluster %s", caller.Name, caller.Cluster)}
	}
	return caller, nil
}

func (p *Policy) identify(r *http.Request) (Caller, error) {
	if !p.Required() {
		return Caller{Rights: rights}, nil
	}
	if token := tokenOf(r); token != "" && p.Tokens != nil {
		if caller, ok := p.Tokens[sha256.Sum256([]byte(token))]; ok {
			return caller, nil
		}
		return Caller{}, &Denial{http.StatusUnauthorized, "unknown-token", "the token is not in the server's token file"}
	}
	if p.Certificates && r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
		subject := r.TLS.VerifiedChains[0][0].Subject
		return certificateCaller(subject.CommonName, subject.Organization), nil
	}
	message := "send a bearer token or a client certificate"
	if r.TLS == nil && r.Method == http.MethodPost {
		message += "; an apiserver sends its credentials only to an https:// URL"
	}
	return Caller{}, &Denial{http.StatusUnauthorized, "no-credentials", message}
}

func tokenOf(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return r.Header.Get(webhook.FirehoseAccessKey)
}

// certificateCaller takes rights from organizations, as Kubernetes takes groups. One that names none may send.
func certificateCaller(name string, organizations []string) Caller {
	caller := Caller{Name: "certificate " + name}
	for _, o := range organizations {
		if cluster, ok := strings.CutPrefix(o, certificateCluster); ok {
			caller.Cluster = cluster
		} else if right := Right(o); slices.Contains(rights, right) {
			caller.Rights = append(caller.Rights, right)
		}
	}
	if caller.Rights == nil {
		caller.Rights = []Right{Send}
	}
	return caller
}

// AsDenial returns the denial in err, or nil.
func AsDenial(err error) *Denial {
	denial, _ := errors.AsType[*Denial](err)
	return denial
}
