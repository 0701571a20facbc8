package detect

// TaintEviction is a kind.
const TaintEviction Kind = "taint-eviction"

var taintEvictionRule = Rule{
	Kind: TaintEviction, Title: "Taint eviction",
	Help:      "Pods were evicted for a NoExecute taint that should not have been there.",
	EndsQuiet: true, Needs: []Need{NeedsNodeBodies, NeedsPodDeletions}, BuildsOn: []Kind{LostUpdate}, warns: always,
	find: func(*judge) {},
}
