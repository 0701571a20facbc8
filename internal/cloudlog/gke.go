package cloudlog

import (
	"fmt"
	"strconv"
	"time"
)

type gke struct{ project, cluster string }

func (gke) program() program {
	// Cloud Logging allows a project 60 reads a minute.
	return program{name: "gcloud", parallel: 2,
		hints: []hint{
			newHint(`gcloud auth login|active account|reauthentication|UNAUTHENTICATED`, "Log in with 'gcloud auth login'."),
			newHint(`PERMISSION_DENIED|NOT_FOUND`, "Check the project's ID, and that you have the role roles/logging.privateLogViewer in it."),
		},
		whenEmpty: "Check the project's ID and the cluster's name.",
	}
}

func (g gke) arguments(at cursor) []string {
	filter := fmt.Sprintf(`resource.type="k8s_cluster" AND resource.labels.cluster_name="%s" AND logName:"cloudaudit.googleapis.com"`+
		` AND timestamp>="%s" AND timestamp<"%s" AND protoPayload.methodName:(%s)`,
		g.cluster, at.from.Format(time.RFC3339Nano), at.to.Format(time.RFC3339Nano), eachResource(`".%s."`, " OR "))
	return []string{"logging", "read", filter, "--project=" + g.project, "--order=asc", "--limit=" + strconv.Itoa(rowsPerPage), "--format=json", "--quiet"}
}

func (gke) page(output []byte, at cursor) (page, error) { return pageByTime(output, at) }
