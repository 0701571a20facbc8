package detect

import (
	"fmt"
	"strings"

	"taintobserver/internal/present/phrase"
	"taintobserver/timeline"
)

// This file holds the orphan that a readiness controller left behind as it marked bootstrap as completed.

func (o orphan) completed() bool {
	if o.class != classBootstrap && o.class != "" {
		return false
	}
	for _, mark := range o.marks {
		since := o.on.Time
		if mark.step.Time.After(since) {
			since = mark.step.Time
		} else if !o.addedAsMarked(mark) {
			continue
		}
		tied, sure := o.markNames(mark)
		if due := since.Add(o.limits.Grace); tied && o.stuckUntil(due) {
			o.reportCompleted(o.open(ReasonCompleted, since, due), mark, sure)
			return true
		}
	}
	return false
}

// addedAsMarked tells a taint that raced with the mark before it from one that was added back on purpose.
func (o orphan) addedAsMarked(mark mark) bool {
	return len(o.earlier) == 0 && (o.on.Step == mark.step || o.on.writer == mark.step.Writer() || o.on.Time.Sub(mark.step.Time) <= markingTime)
}

// markNames reports whether a mark is about this taint: surely by the rule's body or by
// what peer nodes shed as they were marked, and otherwise perhaps by the key's prefix.
func (o orphan) markNames(mark mark) (tied, sure bool) {
	c := o.context()
	for _, versions := range c.rules {
		for _, f := range versions {
			if rule := f.Rule; !rule.Deleted && (rule.UID == mark.name || rule.Name == mark.name) {
				return rule.Taint.ID() == o.taint.ID(), true
			}
		}
	}
	if key := c.known.ties[mark.name]; key != "" {
		return key == o.taint.Key, true
	}
	for _, key := range c.known.ties {
		if key == o.taint.Key {
			return false, false
		}
	}
	prefix, _, _ := strings.Cut(timeline.MarkPrefix, "/")
	return strings.HasPrefix(o.taint.Key, prefix+"/") && !o.ruleFails(o.Last().Details, o.now), false
}

func (o orphan) reportCompleted(f *Finding, mark mark, sure bool) {
	f.Summary = fmt.Sprintf("%s was left on the node when its bootstrap was marked as completed.", o.taint.ID())
	f.Fix = "Make the controller remove the taint and set the mark in one write that holds metadata.resourceVersion."
	text, markGuard := "marked bootstrap as completed", ""
	if write := mark.step.Fact.Write; mark.step.Kind == timeline.StepWritten && mark.step.Fact.IsNodeWrite() {
		f.Culprit = partyOf(mark.step.Fact)
		f.Summary = fmt.Sprintf("%s marked bootstrap as completed and left %s on the node.", f.Culprit.Writer, o.taint.ID())
		switch {
		case write.Request == nil:
			f.Fix = "Make the controller remove the taint and set the mark in one write."
		case write.Request.ResourceVersion == 0:
			text, markGuard = text+", unguarded", " The mark was written with no resourceVersion"
		default:
			markGuard = " The mark was written with a resourceVersion"
		}
	} else {
		sure = false
	}
	if markGuard != "" && o.on.attributed() && o.on.Kind == timeline.StepWritten && o.on.Guard != timeline.GuardUnknown {
		guard := "no guard"
		if o.on.guarded() {
			guard = "a guard"
		}
		markGuard += ", and the taint with " + guard
	}
	if markGuard != "" {
		markGuard += "."
	}
	f.citeStep(mark.step, text+phrase.ChangeSeparator+"with the annotation "+timeline.MarkPrefix+mark.name)
	f.explain(phrase.Capital(f.Remover) + " does not look at a marked node again." + markGuard)
	if !sure {
		f.doubt("The log does not prove that the mark is about this taint.")
	}
}
