// Package client reads from a running observer's API.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"taintobserver/detect"
	"taintobserver/internal/present/report"
	"taintobserver/internal/serve/api"
	"taintobserver/internal/serve/auth"
)

// tokenVariable holds a token where no file is given.
const tokenVariable = "OBSERVER_TOKEN"

// Options say how to reach a server.
type Options struct {
	Server, TokenFile         string
	CAFile, CertFile, KeyFile string
	// Right is what the token is picked for. The default is to read.
	Right auth.Right
}

// AddFlags binds --server and the flags that go with it.
func AddFlags(fs *pflag.FlagSet) *Options {
	var o Options
	fs.StringVar(&o.Server, "server", "", "`URL` of a running observer (default $OBSERVER_SERVER)")
	fs.StringVar(&o.TokenFile, "token-file", "", "`file` that holds a token for --server (default $"+tokenVariable+")")
	fs.StringVar(&o.CAFile, "ca", "", "`file` of the CA that signed the server's certificate (default $OBSERVER_CA)")
	fs.StringVar(&o.CertFile, "client-cert", "", "certificate `file` to show to --server")
	fs.StringVar(&o.KeyFile, "client-key", "", "`file` of that certificate's private key")
	return &o
}

// URL returns the server's address, with no slash at its end.
func (o *Options) URL() (*url.URL, error) {
	base, err := url.Parse(strings.TrimSuffix(o.Server, "/"))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, fmt.Errorf("--server: %q is not an http:// or https:// URL", o.Server)
	}
	return base, nil
}

// Token returns the token, or "" if none was given. The file may also be the server's own, from which the first token with the right is taken.
func (o *Options) Token(right auth.Right, cluster string) (string, error) {
	if o.TokenFile == "" {
		return strings.TrimSpace(os.Getenv(tokenVariable)), nil
	}
	return auth.PickToken(o.TokenFile, right, cluster)
}

// Client is safe for concurrent use.
type Client struct {
	base, token string
	right       auth.Right
	http        *http.Client
}

// New reads the files that the options name.
func New(o Options) (*Client, error) {
	base, err := o.URL()
	if err != nil {
		return nil, err
	}
	token, err := o.Token(cmp.Or(o.Right, auth.Read), "")
	if err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if o.CAFile != "" {
		if config.RootCAs, err = auth.LoadPool(o.CAFile); err != nil {
			return nil, fmt.Errorf("--ca: %w", err)
		}
	}
	if o.CertFile != "" || o.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("--client-cert and --client-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = config
	return &Client{base.String(), token, cmp.Or(o.Right, auth.Read), &http.Client{Transport: transport, Timeout: 2 * time.Minute}}, nil
}

func (c *Client) get(ctx context.Context, path string, query url.Values, read func(io.Reader) error) error {
	return c.call(ctx, http.MethodGet, path, query, nil, read)
}

func (c *Client) call(ctx context.Context, method, path string, query url.Values, send io.Reader, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, method, c.base+"/api/v1/"+path, send)
	if err != nil {
		return err
	}
	request.URL.RawQuery = query.Encode()
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w\nName the CA that signed the server's certificate with --ca", err)
	} else if err != nil {
		return fmt.Errorf("cannot reach the observer: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		if err := read(response.Body); err != nil {
			return fmt.Errorf("read the reply of %s: %w", request.URL.Redacted(), err)
		}
		return nil
	}
	var failure api.Failure
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<16))
	switch {
	case json.Unmarshal(body, &failure) != nil || failure.Error == "":
		return fmt.Errorf("%s answered %s: %.200s\nIs that the observer's --listen address?", request.URL.Redacted(), response.Status, strings.TrimSpace(string(body)))
	case response.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("the observer answered %s: %s\nGive a token with the right to %s, by --token-file or $%s", response.Status, failure.Error, c.right, tokenVariable)
	}
	return errors.New(failure.Error)
}

func getJSON[T any](ctx context.Context, c *Client, path string, query url.Values) (T, error) {
	var value T
	err := c.get(ctx, path, query, func(body io.Reader) error { return json.NewDecoder(body).Decode(&value) })
	return value, err
}

// Findings follows every page of /api/v1/findings.
func (c *Client) Findings(ctx context.Context, filters url.Values) (report.Report, error) {
	all, err := getJSON[report.Report](ctx, c, "findings", filters)
	for err == nil && all.Next != "" {
		query := url.Values{"next": {all.Next}}
		for name, values := range filters {
			query[name] = values
		}
		var page report.Report
		page, err = getJSON[report.Report](ctx, c, "findings", query)
		all.Findings, all.Next = append(all.Findings, page.Findings...), page.Next
	}
	detect.Sort(all.Findings)
	return all, err
}

// Finding takes an ID, or the start of one. The error for an unknown one names near matches.
func (c *Client) Finding(ctx context.Context, id string) (detect.Finding, error) {
	return getJSON[detect.Finding](ctx, c, "findings/"+segment(id), nil)
}

// Witness writes the audit events that prove a finding.
func (c *Client) Witness(ctx context.Context, id string, anonymize bool, w io.Writer) error {
	return c.get(ctx, "findings/"+segment(id)+"/witness", url.Values{"anonymize": {strconv.FormatBool(anonymize)}}, func(body io.Reader) error {
		_, err := io.Copy(w, body)
		return err
	})
}

// Timeline looks in the only cluster that has the node if cluster is empty.
func (c *Client) Timeline(ctx context.Context, cluster, node string) (report.Timeline, error) {
	path := "nodes/" + segment(node) + "/timeline"
	if cluster != "" {
		path = "clusters/" + segment(cluster) + "/" + path
	}
	return getJSON[report.Timeline](ctx, c, path, nil)
}

// Writers covers every cluster if cluster is empty.
func (c *Client) Writers(ctx context.Context, cluster string) (report.Writers, error) {
	return getJSON[report.Writers](ctx, c, "writers", url.Values{"cluster": {cluster}})
}

// Status returns the state of the stream.
func (c *Client) Status(ctx context.Context) (api.Status, error) {
	return getJSON[api.Status](ctx, c, "status", nil)
}

// segment keeps an empty name from changing the route.
func segment(name string) string { return url.PathEscape(cmp.Or(name, " ")) }
