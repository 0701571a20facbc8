package scan

import (
	"cmp"
	"regexp"
	"strings"
)

// These are the names that the providers' tools give a cluster in a kubeconfig.
var (
	eksName    = regexp.MustCompile(`^arn:aws[a-z-]*:eks:[a-z0-9-]+:\d+:cluster/([\w-]+)$|^([\w-]+)\.[a-z0-9-]+\.eksctl\.io$`)
	gkeName    = regexp.MustCompile(`^gke_([a-z0-9-]+)_[a-z0-9-]+_([a-z0-9-]+)$`)
	simpleName = regexp.MustCompile(`^\w[\w-]*$`)
)

// auditAdvice says how to get the audit log on the platform that the nodes show.
func auditAdvice(nodes []listedNode, kubeconfigName string) string {
	shows := func(version, labelPrefix string) bool {
		for _, n := range nodes {
			if version != "" && strings.Contains(n.Status.NodeInfo.KubeletVersion, version) {
				return true
			}
			for label := range n.Metadata.Labels {
				if strings.HasPrefix(label, labelPrefix) {
					return true
				}
			}
		}
		return false
	}
	hostedOn := func(scheme string) bool {
		return len(nodes) > 0 && strings.HasPrefix(nodes[0].Spec.ProviderID, scheme+"://")
	}
	eks := func(name string) string {
		return "On EKS, turn on the control plane's log type 'audit', and run: observer replay eks://" + name
	}
	gke := func(path string) string {
		return "GKE already logs node writes to Cloud Logging. Run: observer replay gke://" + path
	}
	aks := func(name string) string {
		return "On AKS, add a diagnostic setting that sends kube-audit to the resource-specific tables of a Log Analytics workspace, and run: observer replay aks://WORKSPACE/" + name
	}
	const own = "start kube-apiserver with --audit-policy-file (from 'observer policy') and --audit-log-path, and run 'observer replay' on that file."
	const selfRun = "If you run the control plane yourself, " + own + " "
	switch arn, google := eksName.FindStringSubmatch(kubeconfigName), gkeName.FindStringSubmatch(kubeconfigName); {
	case arn != nil:
		return eks(cmp.Or(arn[1], arn[2]))
	case google != nil:
		return gke(google[1] + "/" + google[2])
	case shows("", "node.openshift.io/"):
		return "On OpenShift, set the audit profile WriteRequestBodies, collect the log with 'oc adm must-gather -- /usr/bin/gather_audit_logs', and run 'observer replay' on that folder."
	case shows("-eks-", "eks.amazonaws.com/"):
		return eks("CLUSTER")
	case shows("-gke.", "cloud.google.com/gke-"):
		return gke("PROJECT/CLUSTER")
	case shows("", "kubernetes.azure.com/"):
		return aks(cmp.Or(simpleName.FindString(kubeconfigName), "CLUSTER"))
	case hostedOn("aws"):
		return selfRun + eks("CLUSTER")
	case hostedOn("gce"):
		return selfRun + gke("PROJECT/CLUSTER")
	case hostedOn("azure"):
		return selfRun + aks("CLUSTER")
	}
	return "To get the audit log, " + own
}
