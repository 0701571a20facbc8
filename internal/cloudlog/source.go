// Package cloudlog reads a managed cluster's audit log through the provider's own command-line
// program, so that the user's login works and no cloud SDK is needed.
package cloudlog

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// Source is one cluster's audit log at a provider.
type Source struct {
	// URL is the path as it was given, and Cluster the name in it.
	URL, Cluster string
	provider
}

// provider is what differs between the clouds.
type provider interface {
	program() program
	// arguments ask for the page at a cursor.
	arguments(at cursor) []string
	// page takes the program's output apart.
	page(output []byte, at cursor) (page, error)
}

// program describes a provider's command-line tool.
type program struct {
	name string
	// parallel is how many copies may run at once within the provider's quota.
	parallel int
	// hints are tried in order on what a failed run printed.
	hints []hint
	// whenEmpty says why a log may hold no event.
	whenEmpty string
}

// hint is a failure that asking again does not mend.
type hint struct {
	pattern *regexp.Regexp
	advice  string
}

func newHint(pattern, advice string) hint { return hint{regexp.MustCompile("(?i)" + pattern), advice} }

// cursor is the unread rest of a slice: from one time up to, but not including, another.
type cursor struct {
	from, to time.Time
	// token continues a listing, where the provider has such tokens.
	token string
	// seen holds the records stamped at from that were already read, where it has none.
	seen map[string]bool
}

type page struct {
	// records is JSON that ingest reads, or nil if the page is empty.
	records []byte
	// next is nil after the last page.
	next *cursor
}

// Names go into a provider's query and onto a command line, so they hold nothing that either could interpret.
const name = `([A-Za-z0-9][A-Za-z0-9_.:-]*)`

var (
	oneName  = regexp.MustCompile(`^` + name + `/?$`)
	twoNames = regexp.MustCompile(`^` + name + `/` + name + `/?$`)
)

// Parse returns nil for a path that is not eks://, gke:// or aks://.
func Parse(path string) (*Source, error) {
	scheme, rest, found := strings.Cut(path, "://")
	if !found {
		return nil, nil
	}
	var form string
	switch one, two := oneName.FindStringSubmatch(rest), twoNames.FindStringSubmatch(rest); strings.ToLower(scheme) {
	case "eks":
		if form = "eks://CLUSTER; set AWS_REGION and AWS_PROFILE to choose the region and the account"; one != nil {
			return &Source{path, one[1], eks{cluster: one[1]}}, nil
		}
	case "gke":
		if form = "gke://PROJECT/CLUSTER"; two != nil {
			return &Source{path, two[2], gke{project: two[1], cluster: two[2]}}, nil
		}
	case "aks":
		if form = "aks://WORKSPACE/CLUSTER, with the Log Analytics workspace's ID"; two != nil {
			// Exports of the same cluster carry its name in lower case.
			return &Source{path, strings.ToLower(two[2]), aks{workspace: two[1], cluster: two[2]}}, nil
		}
	default:
		return nil, nil
	}
	return nil, fmt.Errorf("%q does not name a cluster: write %s", path, form)
}

// resources are those that the rules read. No filter may go by user or node, since a missing write makes the next writer look guilty.
var resources = []string{"nodes", "pods", "bindings", "daemonsets", "deployments", "nodereadinessrules"}

// eachResource formats each resource, and joins them.
func eachResource(format, separator string) string {
	terms := make([]string, len(resources))
	for i, resource := range resources {
		terms[i] = fmt.Sprintf(format, resource)
	}
	return strings.Join(terms, separator)
}
