package auditrig

import (
	"bytes"
	"fmt"
	"time"
)

// Renewal is the scheduler's renewal of its lease, with both bodies. Renewals with consecutive numbers make an unbroken chain.
func Renewal(at time.Time, number int) Event {
	const lease = `{"kind":"Lease","metadata":{"name":"kube-scheduler","resourceVersion":"%d"}}`
	bodies := fmt.Sprintf(`,"requestObject":`+lease+`,"responseObject":`+lease, 7*(number+1), 7*(number+2))
	return bytes.Replace(event(at, "kube-scheduler", "update", "leases", "kube-scheduler", 200, bodies),
		[]byte(`"objectRef":{`), []byte(`"objectRef":{"apiGroup":"coordination.k8s.io","namespace":"kube-system",`), 1)
}
