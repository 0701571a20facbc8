package guard

import (
	"crypto/sha256"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	admission "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"taintobserver/detect"
	"taintobserver/internal/present/termtext"
)

// Manifest is a ValidatingAdmissionPolicy or its binding. Kubernetes' own types would add an empty status.
type Manifest struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     spec              `json:"spec"`
}

// spec has the fields of a policy, or those of a binding.
type spec struct {
	admission.ValidatingAdmissionPolicySpec
	PolicyName        string                       `json:"policyName,omitempty"`
	ValidationActions []admission.ValidationAction `json:"validationActions,omitempty"`
}

// Manifests returns a policy and a binding for each writer that is not left out.
func Manifests(trials []*Trial, enforce bool) []Manifest {
	actions := []admission.ValidationAction{admission.Warn, admission.Audit}
	if enforce {
		actions[0] = admission.Deny
	}
	manifests := []Manifest{}
	for _, t := range trials {
		if t.LeftOut != "" {
			continue
		}
		meta := metav1.ObjectMeta{Name: t.name(), Labels: map[string]string{"app.kubernetes.io/managed-by": "taint-observer"}}
		kind := func(kind string) metav1.TypeMeta {
			return metav1.TypeMeta{APIVersion: admission.SchemeGroupVersion.String(), Kind: kind}
		}
		manifests = append(manifests,
			Manifest{kind("ValidatingAdmissionPolicy"), meta, spec{ValidatingAdmissionPolicySpec: t.policy()}},
			Manifest{kind("ValidatingAdmissionPolicyBinding"), meta, spec{PolicyName: meta.Name, ValidationActions: actions}})
	}
	return manifests
}

// WriteYAML writes what kubectl apply takes.
func WriteYAML(w io.Writer, manifests []Manifest) error {
	for i, m := range manifests {
		text, err := yaml.Marshal(m)
		if err != nil {
			return err
		}
		if i > 0 {
			text = append([]byte("---\n"), text...)
		}
		if _, err := w.Write(text); err != nil {
			return err
		}
	}
	return nil
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// name ends in a hash of the user, since two users can have one short name.
func (t *Trial) name() string {
	const longest = 32
	short := notInName.ReplaceAllString(strings.ToLower(t.Writer), "-")
	sum := sha256.Sum256([]byte(t.User))
	return detect.GuardPolicyPrefix + strings.TrimPrefix(fmt.Sprintf("%s-%x", strings.Trim(short[:min(len(short), longest)], "-"), sum[:4]), "-")
}

// policy requires that the taints of other keys are the same before and after, in any order.
func (t *Trial) policy() admission.ValidatingAdmissionPolicySpec {
	isUser := "request.userInfo.username == " + literal(t.User)
	if t.sessions {
		isUser = "request.userInfo.username.startsWith(" + literal(t.User+"/") + ")"
	}
	others := func(object string) string {
		return object + ".spec.?taints.orValue([]).filter(t, !(" + t.ownKeyTest() + "))"
	}
	return admission.ValidatingAdmissionPolicySpec{
		// A fault in the policy itself must not stop writes to nodes.
		FailurePolicy: new(admission.Ignore),
		MatchConstraints: &admission.MatchResources{ResourceRules: []admission.NamedRuleWithOperations{{RuleWithOperations: admission.RuleWithOperations{
			Operations: []admission.OperationType{admission.Update},
			Rule:       admission.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"nodes"}},
		}}}},
		MatchConditions: []admission.MatchCondition{{Name: "writer", Expression: isUser}},
		Variables:       []admission.Variable{{Name: "before", Expression: others("oldObject")}, {Name: "after", Expression: others("object")}},
		Validations: []admission.Validation{{
			Expression: "variables.before.all(t, t in variables.after) && variables.after.all(t, t in variables.before)",
			Message:    strings.TrimSpace(termtext.Line(t.rule() + "; read the node again, and keep the other taints as they are")),
		}},
	}
}

func (t *Trial) ownKeyTest() string {
	var exact, tests []string
	for _, key := range t.Keys {
		if strings.Contains(string(key), "*") {
			tests = append(tests, "t.key.matches("+literal("^"+strings.ReplaceAll(regexp.QuoteMeta(string(key)), `\*`, ".*")+"$")+")")
		} else {
			exact = append(exact, literal(string(key)))
		}
	}
	if len(exact) > 0 {
		tests = append(tests, "t.key in ["+strings.Join(exact, ", ")+"]")
	}
	if len(tests) == 0 {
		return "false"
	}
	return strings.Join(tests, " || ")
}

// literal keeps a name from the log as text. CEL reads each escape that Go writes.
func literal(text string) string { return strconv.QuoteToASCII(text) }
