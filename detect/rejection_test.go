package detect_test

import (
	"net/http"
	"testing"
	"time"

	"taintobserver/detect"
	"taintobserver/test/testrig/fakeapiserver"
)

func TestDuplicates(t *testing.T) {
	s := newStory(t)
	n := s.Node("n")
	n.Edit(monitor, "+disk=old")
	for range 3 {
		n.Send(operator, fakeapiserver.Append("disk=new"))
	}
	s.Wait(11 * time.Minute)
	n.Send(operator, fakeapiserver.Append("disk=new"))
	f := s.Want("duplicate-taint disk by operator x3, high", "duplicate-taint disk by operator x1, high")
	contains(t, f[0].Why, `The first copy has value "old" and no timeAdded; the second has value "new" and no timeAdded. monitor had put the first on the node.`)
	equal(t, "victim", f[0].Victim.Writer, "monitor")
	equal(t, "status of the first episode", f[0].Status, detect.Resolved)
	equal(t, "severity of a single one", f[1].Severity, detect.Info)
}

func TestRefusals(t *testing.T) {
	deny := func(n *fakeapiserver.Node, edits ...string) {
		n.Refuse(operator, fakeapiserver.Guarded(n.View, edits...), http.StatusForbidden, "policy says no")
	}
	run(t, map[string]func(*testing.T, *story){
		"a denial waits out the grace time, and is certain once it repeats": func(t *testing.T, s *story) {
			n := s.Node("n")
			deny(n, "+spot")
			s.Want()
			s.Wait(6 * time.Minute)
			id := s.Want("refused-taint spot by operator x1, medium")[0].ID
			deny(n, "+spot")
			f := s.Want("refused-taint spot by operator x2, high")[0]
			contains(t, f.Why, `403: "policy says no"`)
			equal(t, "id", f.ID, id)
		},
		"somebody added it in time": func(_ *testing.T, s *story) {
			n := s.Node("n")
			deny(n, "+spot")
			n.Edit(monitor, "+spot")
			s.Wait(time.Hour)
			s.Want()
		},
		"the node went": func(_ *testing.T, s *story) {
			n := s.Node("n")
			deny(n, "+spot")
			n.Delete(admin)
			s.Wait(time.Hour)
			s.Want()
		},
		"a conflict counts for the writer's own edit, until it writes again": func(_ *testing.T, s *story) {
			n := s.Node("n", "carried")
			old := n.View
			n.Edit(monitor, "-carried")
			n.Send(operator, fakeapiserver.Guarded(old, "+spot"))
			s.Wait(time.Hour)
			s.Want("refused-taint spot by operator x1, medium")
			n.Edit(operator, "+other")
			s.Want()
		},
		"kubectl's user saw the error": func(_ *testing.T, s *story) {
			n := s.Node("n")
			n.Refuse(admin, fakeapiserver.Guarded(n.View, "+spot"), http.StatusForbidden, "no")
			s.Wait(time.Hour)
			s.Want()
		},
	})
}
