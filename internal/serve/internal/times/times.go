// Package times compares instants.
package times

import "time"

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Earlier returns the earlier of two times.
func Earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// Sooner is Earlier for times of which zero means "never".
func Sooner(a, b time.Time) time.Time {
	if a.IsZero() || b.IsZero() {
		return Later(a, b)
	}
	return Earlier(a, b)
}

// Stored returns a time as a store gives it back.
func Stored(t time.Time) time.Time { return t.UTC().Truncate(time.Microsecond) }
