package detect_test

import (
	"fmt"
	"testing"
	"time"

	"taintobserver/detect"
	"taintobserver/test/testrig/fakeapiserver"
	"taintobserver/timeline"
)

func managedBy(manager string, r *timeline.Request) *timeline.Request {
	r.FieldManager = manager
	return r
}

func TestLiteralLists(t *testing.T) {
	typed := func(manager string, taints ...string) func(fakeapiserver.View) *timeline.Request {
		return func(fakeapiserver.View) *timeline.Request {
			return managedBy(manager, fakeapiserver.Whole(timeline.FormMerge, fakeapiserver.Taints(taints...)))
		}
	}
	low := []string{"dropped disk by admin, low"}
	for name, c := range map[string]struct {
		request func(fakeapiserver.View) *timeline.Request
		want    []string
	}{
		"patch":             {typed("kubectl-patch", "team"), low},
		"client-side apply": {typed("kubectl-client-side-apply"), low},
		"replace, which fills in the version": {func(v fakeapiserver.View) *timeline.Request {
			return &timeline.Request{Form: timeline.FormObject, SetsTaints: true, ResourceVersion: v.Version, FieldManager: "kubectl-replace"}
		}, low},
		"a patch that changes nothing else": {typed("kubectl-patch"), nil},
		"a JSON patch with a test": {func(v fakeapiserver.View) *timeline.Request {
			return managedBy("kubectl-patch", fakeapiserver.Tested(v, "-disk", "+team"))
		}, nil},
		"a swap by kubectl taint": {typed("kubectl-taint", "team"), nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			n := s.Node("n")
			n.Edit(monitor, "+disk")
			n.Send(admin, c.request(n.Read(admin)))
			s.Want(c.want...)
		})
	}
}

func TestAnApplyWithoutSpec(t *testing.T) {
	for name, c := range map[string]struct {
		request timeline.Request
		want    []string
	}{
		"no spec":                {timeline.Request{NoSpec: true}, []string{"dropped zone by operator, medium"}},
		"an explicit empty list": {timeline.Request{SetsTaints: true}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			n := s.Node("n")
			n.Send(operator, managedBy("infra", fakeapiserver.Whole(timeline.FormApply, fakeapiserver.Taints("zone"))))
			c.request.Form = timeline.FormApply
			n.Store(operator, timeline.Write{Verb: timeline.VerbPatch, Request: managedBy("infra", &c.request)}, nil)
			s.Want(c.want...)
		})
	}
}

func TestKubectlSweeps(t *testing.T) {
	// sweep lists, lets the monitor taint the last node, and patches each node from the list.
	sweep := func(s *story, by *timeline.Actor, size int, pause time.Duration) {
		var nodes []*fakeapiserver.Node
		var listed []fakeapiserver.View
		for i := range size {
			nodes = append(nodes, s.Node(fmt.Sprint("n", i)))
			listed = append(listed, nodes[i].View)
		}
		s.List(by)
		nodes[size-1].Edit(monitor, "+disk")
		for i, n := range nodes {
			s.Wait(pause)
			n.WriteFrom(listed[i], by, "+team")
		}
	}
	run(t, map[string]func(*testing.T, *story){
		"the LIST is the read of each node in the run": func(t *testing.T, s *story) {
			sweep(s, admin, 40, 3*time.Second)
			contains(t, fmt.Sprint(s.Want("dropped disk by admin, high")[0].Evidence), "listed the nodes")
		},
		"a run of one is less sure": func(_ *testing.T, s *story) {
			sweep(s, admin, 1, 5*time.Second)
			s.Want("dropped disk by admin, medium")
		},
		"an old LIST is no read": func(_ *testing.T, s *story) {
			sweep(s, admin, 1, time.Minute)
			s.Want()
		},
		"a later GET is the read": func(_ *testing.T, s *story) {
			n := s.Node("n")
			s.List(admin)
			n.Edit(monitor, "+disk")
			s.Wait(3 * time.Second)
			n.WriteFrom(n.Read(admin), admin, "-disk", "+team")
			s.Want()
		},
		"a controller's LIST is no read": func(t *testing.T, s *story) {
			sweep(s, operator, 3, 3*time.Second)
			equal(t, "read", s.Want("dropped disk by operator, high")[0].Race.Base.ReadAt, nil)
		},
	})
}

func TestPreventedClobbers(t *testing.T) {
	refuse := func(n *fakeapiserver.Node, policy string, old fakeapiserver.View, edit string) {
		n.Refuse(operator, fakeapiserver.Whole(timeline.FormMerge, old.Edited(edit)), 422,
			`nodes "n" is forbidden: ValidatingAdmissionPolicy '`+policy+`' with binding 'b' denied request: no`)
	}
	tell := func(t *testing.T, policy string) (*story, *fakeapiserver.Node) {
		s := newStory(t)
		n := s.Node("n")
		old := n.View
		n.Edit(monitor, "+disk")
		refuse(n, policy, old, "+busy")
		s.Wait(time.Hour)
		return s, n
	}
	other, _ := tell(t, "someone-elses")
	refused := other.Want("refused-taint busy by operator x1, medium")[0]
	s, _ := tell(t, detect.GuardPolicyPrefix+"operator")
	f := s.Want("prevented busy by operator x1, high")[0]
	equal(t, "id", f.ID, refused.ID)
	equal(t, "severity", f.Severity, detect.Info)
	contains(t, f.Fix, "Fix the writer")

	s = newStory(t)
	n := s.Node("n")
	old := n.View
	n.Edit(monitor, "+disk")
	refuse(n, detect.GuardPolicyPrefix+"operator", old, "+busy")
	n.Edit(operator, "+busy")
	s.Want("prevented busy by operator x1, high")
}
