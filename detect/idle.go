package detect

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"taintobserver/timeline"
)

// idleSpan is a stretch in which a taint is on the node and is not known to be doing its job.
type idleSpan struct {
	step *timeline.Step
	// to is zero while the stretch lasts.
	from, to time.Time
}

func (s idleSpan) covers(at time.Time) bool { return s.to.IsZero() || !at.After(s.to) }

// idleSpans leaves out the times when a taint's condition holds, or its readiness rule fails.
func (o orphan) idleSpans() []idleSpan {
	if o.class != classCondition && !o.entry.untilReady() {
		return o.spansWhere(o.on.step, func(s *timeline.Step) (idle, anew bool) { return !o.ruleFails(s.Details, s.Time), false })
	}
	key := o.taint.Key
	if o.entry.untilReady() {
		key = timeline.NotReadyKey
	}
	// Details rebuilt from requests miss a status write that the policy leaves out, so the condition must be seen to hold first.
	trusted := o.on.Kind == timeline.StepCreated
	return o.spansWhere(o.on.step, func(s *timeline.Step) (idle, anew bool) {
		ended := conditionEnded(key, s.Details)
		trusted = trusted || !ended || s.Fact.State != nil
		return ended && trusted, false
	})
}

// spansWhere walks the stay from one of its steps. A span that starts anew ends the one before it.
func (o orphan) spansWhere(from int, test func(*timeline.Step) (idle, anew bool)) []idleSpan {
	var found []idleSpan
	for i, inSpan := from, false; i < o.endStep(o.stay); i++ {
		s := &o.Steps[i]
		idle, anew := test(s)
		if inSpan && (!idle || anew) {
			found[len(found)-1].to, inSpan = s.Time, false
		}
		if idle && !inSpan {
			found, inSpan = append(found, idleSpan{step: s, from: s.Time}), true
		}
	}
	return found
}

// endStep is the position of the step that ended a stay, or the number of steps.
func (t *historyIndex) endStep(s stay) int {
	if s.off != nil {
		return s.off.step
	}
	return len(t.Steps)
}

// rulesFor returns the readiness rules that govern a taint on a node with these details.
func (j *judge) rulesFor(id timeline.TaintID, details *timeline.NodeDetails, at time.Time) []*timeline.ReadinessRule {
	var found []*timeline.ReadinessRule
	for _, versions := range j.context().rules {
		// A node can be born with the taint before its rule is created.
		rule := cmp.Or(specAt(versions, at), versions[0]).Rule
		if !rule.Deleted && rule.Taint.ID() == id && (details == nil || selects(rule.NodeSelector, details.Labels)) {
			found = append(found, rule)
		}
	}
	return found
}

// ruleFails reports whether a known readiness rule wants the taint on a node in this state.
func (o orphan) ruleFails(details *timeline.NodeDetails, at time.Time) bool {
	return details != nil && slices.ContainsFunc(o.rulesFor(o.taint.ID(), details, at), func(rule *timeline.ReadinessRule) bool {
		defaults := timeline.NodeDetails{Conditions: rule.Defaults}
		met := func(c timeline.Condition) bool {
			return cmp.Or(details.Condition(c.Type), defaults.Condition(c.Type), "Unknown") == c.Status
		}
		if rule.AnyOf {
			return !slices.ContainsFunc(rule.Conditions, met)
		}
		return !all(rule.Conditions, met)
	})
}

// continuous reports whether a startup taint goes on and off with a check, all through a node's life.
func (j *judge) continuous(id timeline.TaintID, on *move) bool {
	if e := j.config.catalogue.find(id.Key); e != nil && e.Continuous {
		return true
	}
	return slices.ContainsFunc(j.rulesFor(id, on.Details, on.Time), func(rule *timeline.ReadinessRule) bool { return rule.Continuous })
}

// selects gives the benefit of the doubt to unknown labels and to a selector that does not parse.
func selects(selector *metav1.LabelSelector, nodeLabels map[string]string) bool {
	if selector == nil || nodeLabels == nil {
		return true
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err != nil || parsed.Matches(labels.Set(nodeLabels))
}
