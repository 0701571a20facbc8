package timeline

// UnreachableKey is the key of the taints of a node whose kubelet no longer reports.
const UnreachableKey = "node.kubernetes.io/unreachable"

// mirrored gives the condition that the node controller mirrors with each of these taints.
var mirrored = map[string]Condition{
	NotReadyKey:                              {"Ready", "False"},
	UnreachableKey:                           {"Ready", "Unknown"},
	"node.kubernetes.io/memory-pressure":     {"MemoryPressure", "True"},
	"node.kubernetes.io/disk-pressure":       {"DiskPressure", "True"},
	"node.kubernetes.io/pid-pressure":        {"PIDPressure", "True"},
	"node.kubernetes.io/network-unavailable": {"NetworkUnavailable", "True"},
}

// ConditionOf returns the type of the node condition that a taint key mirrors, or "".
func ConditionOf(key string) string { return mirrored[key].Type }

// CallsFor reports whether the node controller wants a condition taint on a node in this state, and whether that is known.
func (d *NodeDetails) CallsFor(key string) (wanted, known bool) {
	if key == UnschedulableKey {
		return d != nil && d.Unschedulable, d != nil
	}
	condition, ok := mirrored[key]
	status := d.Condition(condition.Type)
	return ok && status == condition.Status, ok && (status == "True" || status == "False" || status == condition.Status)
}
