package cloudlog

import (
	"fmt"
	"time"
)

type aks struct{ workspace, cluster string }

func (aks) program() program {
	// Log Analytics runs five queries of one user at once.
	return program{name: "az", parallel: 3,
		hints: []hint{
			newHint(`az login|AADSTS`, "Log in with 'az login'."),
			newHint(`extension|misspelled or not recognized`, "Install the query command with 'az extension add --name log-analytics'."),
			newHint(`WorkspaceNotFound|PathNotFound|InsufficientAccess`, "WORKSPACE is the workspace's ID (its customerId), and you need the role Log Analytics Reader on it."),
		},
		whenEmpty: "Check the cluster's name, and that a diagnostic setting sends kube-audit to this workspace's resource-specific tables.",
	}
}

func (a aks) arguments(at cursor) []string {
	from, to := at.from.Format(time.RFC3339Nano), at.to.Format(time.RFC3339Nano)
	query := fmt.Sprintf(`union isfuzzy=true AKSAudit, AKSAuditAdmin | where TimeGenerated >= datetime(%s) and TimeGenerated < datetime(%s)`+
		` | where _ResourceId endswith '/%s' | where tostring(ObjectRef.resource) in (%s) | order by TimeGenerated asc | take %d`,
		from, to, a.cluster, eachResource(`'%s'`, ", "), rowsPerPage)
	return []string{"monitor", "log-analytics", "query", "--workspace", a.workspace, "--analytics-query", query,
		"--timespan", at.from.Format(time.RFC3339) + "/" + to, "--output", "json"}
}

func (aks) page(output []byte, at cursor) (page, error) { return pageByTime(output, at) }
