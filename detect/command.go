package detect

import (
	"slices"
	"strconv"
	"strings"

	"taintobserver/timeline"
)

// addCommands gives each open orphan the shell line that clears it, unless that may do harm. It runs after the rules,
// since lifting one taint while a lasting one is missing would open the node to any pod.
func (j *judge) addCommands() {
	if len(j.orphans) == 0 {
		return
	}
	restore, sure := j.missingLasting()
	for _, f := range j.findings {
		if f.Kind != OrphanedTaint || f.Status != Open || f.Caution != "" || !sure && f.Taint.Blocks() {
			continue
		}
		switch {
		case !f.Taint.IsCordon():
			f.Command = kubectlLine("taint node", slices.Concat([]string{j.Node}, restore, []string{f.Taint.ID().String() + "-"}))
		case len(restore) == 0:
			f.Command = kubectlLine("uncordon", []string{j.Node})
		}
	}
}

// missingLasting lists the lasting taints that the node has lost. It is sure if they can all be put back unasked.
func (j *judge) missingLasting() (taints []string, sure bool) {
	sure = true
	for _, f := range j.findings {
		missing := f.Kind == MissingTaint || f.Change == Dropped
		if !missing || f.Status != Open || !f.Taint.Blocks() || !lasting(f.Taint.Key, j.classOf(f.Taint.Key)) {
			continue
		}
		sure = sure && f.Confidence == High && f.Taint.Effect == timeline.NoSchedule
		taints = insertSorted(taints, f.Taint.String())
	}
	if !sure {
		return nil, false
	}
	return taints, true
}

// kubectlLine is empty if a word holds a control character, which no real name does.
func kubectlLine(verb string, words []string) string {
	line := "kubectl " + verb
	if slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "-") }) {
		line += " --"
	}
	for _, word := range words {
		if !all([]rune(word), strconv.IsPrint) {
			return ""
		}
		line += " " + shellWord(word)
	}
	return line
}

func plainWord(word string) bool {
	return word != "" && all([]rune(word), func(r rune) bool {
		return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || strings.ContainsRune("-_./:=", r)
	})
}

// shellWord quotes text from the log so that a shell takes it as one word.
func shellWord(word string) string {
	if plainWord(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// tolerationFor is YAML. Go's quoting is valid there, and leaves no control character.
func tolerationFor(t timeline.Taint) string {
	scalar := func(text string) string {
		_, notNumber := strconv.ParseFloat(text, 64)
		if plainWord(text) && notNumber != nil && len(text) > len("false") && !strings.ContainsAny(text, ":=") && text[0] != '-' {
			return text
		}
		return strconv.Quote(text)
	}
	return "- key: " + scalar(t.Key) + "\n  operator: Exists\n  effect: " + scalar(t.Effect)
}
