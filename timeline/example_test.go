package timeline_test

import (
	"fmt"
	"time"

	"taintobserver/timeline"
)

// Build puts one node's facts in order, however they arrived.
func ExampleBuild() {
	start := time.Date(2026, 3, 1, 14, 0, 0, 0, time.UTC)
	write := func(user string, verb timeline.Verb, form timeline.Form, version uint64, taints ...timeline.Taint) *timeline.Fact {
		at := start.Add(time.Duration(version) * time.Second)
		return &timeline.Fact{
			Kind: timeline.KindWrite, Cluster: "prod", Node: "worker-1", AuditID: fmt.Sprint(version), Received: at, Completed: at,
			Actor: &timeline.Actor{User: user},
			Write: &timeline.Write{Verb: verb, Code: 200, Request: &timeline.Request{Form: form, SetsTaints: true, Taints: taints}},
			State: &timeline.NodeState{UID: "1", ResourceVersion: version, Taints: taints, Details: &timeline.NodeDetails{}},
		}
	}
	facts := []*timeline.Fact{
		write("operator", timeline.VerbPatch, timeline.FormMerge, 2),
		write("installer", timeline.VerbCreate, timeline.FormObject, 1, timeline.Taint{Key: "example.com/setup", Effect: timeline.NoSchedule}),
	}
	for _, step := range timeline.Build(facts, timeline.Options{})[0].Steps {
		for _, change := range step.Changes() {
			fmt.Println(step.Writer().Name(), change.Op, change.Taint, "guard:", step.Guard)
		}
	}
	// Output:
	// installer added example.com/setup:NoSchedule guard: not-needed
	// operator removed example.com/setup:NoSchedule guard: none
}
