package detect

// MissingTaint is a kind.
const MissingTaint Kind = "missing-taint"

var missingTaintRule = Rule{
	Kind: MissingTaint, Title: "Missing taint",
	Help:      "A node lacks a taint that it should have.",
	StaysOpen: true, Needs: []Need{NeedsNodeBodies}, BuildsOn: []Kind{LostUpdate}, warns: always,
	find: func(*judge) {},
}
