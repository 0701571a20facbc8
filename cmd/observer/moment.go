package main

import (
	"errors"
	"strings"
	"time"

	"taintobserver/internal/ask"
)

// moment is a flag that takes a time, or a span back from the end of the log.
type moment struct {
	text string
	at   time.Time
	ago  time.Duration
}

func (m *moment) String() string { return m.text }
func (m *moment) Type() string   { return "TIME" }

func (m *moment) Set(text string) error {
	if ago, err := ask.ParseSpan(text); err == nil && ago > 0 {
		*m = moment{text: text, ago: ago}
		return nil
	}
	// The output writes times with UTC after them, and they can be pasted back.
	bare := strings.Replace(strings.TrimSuffix(text, " UTC"), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.Parse(layout, bare); err == nil {
			*m = moment{text: text, at: at}
			return nil
		}
	}
	return errors.New("want a time such as 2026-03-01T14:00:00Z or \"2026-03-01 14:00\", or a span such as 90m or 7d")
}

// resolve is zero for a flag that was not given.
func (m *moment) resolve(end time.Time) time.Time {
	if m.ago > 0 {
		return end.Add(-m.ago)
	}
	return m.at
}

// parameter spells the moment for the API, which counts a span back from the present.
func (m *moment) parameter() string {
	switch {
	case m.ago > 0:
		return m.ago.String()
	case m.at.IsZero():
		return ""
	}
	return m.at.Format(time.RFC3339Nano)
}
