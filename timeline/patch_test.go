package timeline_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"taintobserver/test/testrig/fakeapiserver"
	"taintobserver/timeline"
)

// TestApplyAgreesWithAJSONPatchLibrary holds the typed operations to the library that the apiserver's patches are modelled on.
func TestApplyAgreesWithAJSONPatchLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	taint := func() timeline.Taint { return fakeapiserver.Taint(fmt.Sprintf("k%d=v", random.IntN(100))) }
	applied := 0
	for range 3000 {
		list := timeline.Taints{taint(), taint(), taint()}[:1+random.IntN(3)]
		original := slices.Clone(list)
		request, patch := fakeapiserver.Patch(), "["
		for range 1 + random.IntN(3) {
			op := timeline.PatchOp{Op: []string{"add", "remove", "replace"}[random.IntN(3)], Index: random.IntN(4), Taints: timeline.Taints{taint()}}
			path := fmt.Sprintf("/%d", op.Index)
			value, _ := json.Marshal(op.Taints[0])
			switch kind := random.IntN(6); {
			case kind == 0 && op.Op == "add":
				op.Index, path = timeline.EndOfList, "/-"
			case kind == 1 && op.Op != "remove":
				op.Index, path, value = timeline.WholeList, "", fmt.Appendf(nil, "[%s]", value)
			case kind == 2 && op.Op != "remove":
				op.Field, op.Value, path, value = "value", "new", path+"/value", []byte(`"new"`)
			}
			request.Ops, patch = append(request.Ops, op), patch+fmt.Sprintf(`{"op":%q,"path":"/taints%s","value":%s},`, op.Op, path, value)
		}
		patch = patch[:len(patch)-1] + "]"

		document, _ := json.Marshal(map[string]timeline.Taints{"taints": list})
		decoded, err := jsonpatch.DecodePatch([]byte(patch))
		if err != nil {
			t.Fatal(err)
		}
		var want struct{ Taints timeline.Taints }
		if document, err = decoded.Apply(document); err == nil {
			applied++
			err = json.Unmarshal(document, &want)
		}
		if got, ok := request.Apply(list); ok != (err == nil) || !slices.Equal(got, want.Taints) || !slices.Equal(list, original) {
			t.Fatalf("%s on %v gives %v, %t; the library gives %v, %v", patch, original, got, ok, want.Taints, err)
		}
	}
	if applied < 500 {
		t.Errorf("only %d patches applied", applied)
	}
}

func TestMechanismAndGuard(t *testing.T) {
	view := fakeapiserver.View{Version: 7, Taints: fakeapiserver.Taints("a", "b")}
	testKey := func(index int) timeline.PatchOp {
		return timeline.PatchOp{Op: "test", Index: index, Field: "key", Value: "b"}
	}
	remove := timeline.PatchOp{Op: "remove", Index: 1}
	for want, request := range map[string]*timeline.Request{
		"merge-patch resourceVersion":  fakeapiserver.Guarded(view, "+c"),
		"merge-patch none":             fakeapiserver.Whole(timeline.FormMerge, nil),
		"put none":                     fakeapiserver.Whole(timeline.FormObject, nil),
		"apply not-needed":             fakeapiserver.Whole(timeline.FormApply, nil),
		"forced-apply none":            fakeapiserver.ForcedApply("a"),
		"json-patch-list test":         fakeapiserver.Tested(view, "-a"),
		"json-patch-list none":         fakeapiserver.Patch(testKey(1), timeline.PatchOp{Op: "replace", Index: timeline.WholeList}),
		"json-patch-append not-needed": fakeapiserver.Append("c"),
		"json-patch-index test":        fakeapiserver.Patch(testKey(1), remove),
		"json-patch-index none":        fakeapiserver.Patch(testKey(0), remove),
		"unknown unknown":              nil,
		" ":                            {Form: timeline.FormMerge},
	} {
		w := timeline.Write{Verb: timeline.VerbPatch, Request: request}
		if got := fmt.Sprint(w.Mechanism(), " ", w.Guard()); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWriterFoldsWhatIsOneProgram(t *testing.T) {
	for _, c := range []struct{ user, agent, want string }{
		{"system:node:a", "kubelet/v1.34.0 (linux/amd64)", "system:node:* kubelet kubelet"},
		{"arn:aws:sts::1:assumed-role/Deployer/session-1", "terraform/1.9", "arn:aws:sts::1:assumed-role/Deployer terraform Deployer"},
		{"aksService", "cloud-node-manager/v1", "aksService cloud-node-manager cloud-node-manager (aksService)"},
		{"system:serviceaccount:gpu:default", "manager/v0.0.0", "system:serviceaccount:gpu:default manager gpu/default"},
		{"ann", "kubectl.exe/v1.34.0", "ann kubectl ann"},
	} {
		w := (&timeline.Actor{User: c.user, UserAgent: c.agent}).Writer()
		if got := w.User + " " + w.Program + " " + w.Name(); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
