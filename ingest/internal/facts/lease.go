package facts

import (
	"strings"

	"taintobserver/timeline"
)

// isControlPlaneLease knows the leases that every cluster has, and that only their holders write.
func isControlPlaneLease(name string) bool {
	return name == "kube-controller-manager" || name == "kube-scheduler" || strings.HasPrefix(name, "apiserver-")
}

func (b *Builder) renewal() {
	e := b.event
	stored, ok := e.Response.Identity()
	renewal := timeline.Renewal{Version: version(stored.ResourceVersion)}
	if !ok || renewal.Version == 0 || e.Verb == "delete" {
		return
	}
	b.key = append(append(append(b.key[:0], e.Name...), '/'), stored.UID...)
	lease, known := b.strings[string(b.key)]
	if !known {
		lease = b.String(string(b.key))
	}
	sent, _ := e.Request.Identity()
	renewal.Lease, renewal.Replaces = lease, version(sent.ResourceVersion)
	b.out = append(b.out, &timeline.Fact{Kind: timeline.KindRenewal, Cluster: b.cluster, Received: e.Received, Completed: e.Completed, Renewal: &renewal})
}
