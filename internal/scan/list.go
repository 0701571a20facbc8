package scan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	pageSize    = "500"
	pageTimeout = 45 * time.Second
	// A page of 500 objects of the greatest size that etcd takes is smaller.
	mostPageBytes = 1 << 30
)

// apiserver lists objects, and does nothing else.
type apiserver struct {
	base *url.URL
	http *http.Client
	// cluster is the kubeconfig's name for it.
	cluster string
	// now is the apiserver's own clock at its last reply, since that clock stamped the objects.
	now time.Time
}

func connect(kubeconfig, context string) (*apiserver, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	// The default rules would move an old file to its new place.
	rules.ExplicitPath, rules.MigrationRules = kubeconfig, nil
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no kubeconfig names a cluster: give --kubeconfig FILE and --context NAME, or set KUBECONFIG")
	} else if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	config.UserAgent, config.Timeout = "taint-observer", pageTimeout
	s := &apiserver{}
	if s.base, _, err = rest.DefaultServerUrlFor(config); err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	if s.http, err = rest.HTTPClientFor(config); err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	if raw, err := loader.RawConfig(); err == nil {
		if context == "" {
			context = raw.CurrentContext
		}
		if chosen := raw.Contexts[context]; chosen != nil {
			s.cluster = chosen.Cluster
		}
	}
	return s, nil
}

// refusal is any reply but 200.
type refusal struct {
	code    int
	message string
}

func (r *refusal) Error() string {
	return fmt.Sprintf("the apiserver answered %d %s: %.300s", r.code, http.StatusText(r.code), r.message)
}

func refusedWith(err error, code int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.code == code
}

// list calls visit with each page that has items, and with those items.
func list[T any](ctx context.Context, s *apiserver, path string, visit func(page []byte, items []T) error) error {
	query := url.Values{"limit": {pageSize}}
	for {
		body, err := s.get(ctx, path, query)
		if err != nil {
			return err
		}
		var page struct {
			Kind     string          `json:"kind"`
			Metadata metav1.ListMeta `json:"metadata"`
			Items    []T             `json:"items"`
		}
		if err := json.Unmarshal(body, &page); err != nil || page.Kind == "" {
			return fmt.Errorf("%s does not answer like an apiserver: %.100q", s.base.Redacted(), body)
		}
		if len(page.Items) > 0 {
			if err := visit(body, page.Items); err != nil {
				return err
			}
		}
		switch page.Metadata.Continue {
		case "":
			return nil
		case query.Get("continue"):
			return errors.New("the apiserver gave the same page twice")
		}
		query.Set("continue", page.Metadata.Continue)
	}
}

func (s *apiserver) get(ctx context.Context, path string, query url.Values) ([]byte, error) {
	address := s.base.JoinPath(path)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := s.http.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("cannot reach the apiserver at %s: %w", s.base.Redacted(), failed.Err)
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if s.now, err = http.ParseTime(response.Header.Get("Date")); err != nil {
		s.now = time.Now()
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, mostPageBytes))
	if err != nil || response.StatusCode == http.StatusOK {
		return body, err
	}
	status := metav1.Status{Message: string(body)}
	_ = json.Unmarshal(body, &status) // A proxy's reply is quoted as it is.
	return nil, &refusal{response.StatusCode, status.Message}
}
