package detect

// EarlyRelease is a kind.
const EarlyRelease Kind = "early-release"

var earlyReleaseRule = Rule{
	Kind: EarlyRelease, Title: "Early release",
	Help:  "A CSI driver's startup taint was removed, and a pod was scheduled, before the driver had registered.",
	Needs: []Need{NeedsNodeBodies, NeedsNodeStatus, NeedsBindings},
	find:  func(*judge) {},
}
