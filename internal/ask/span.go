package ask

import (
	"cmp"
	"strings"
	"time"
)

// ParseSpan is time.ParseDuration that also takes days, as in 7d or 1d12h.
func ParseSpan(text string) (time.Duration, error) {
	days, rest, found := strings.Cut(text, "d")
	const mostDays = 100 * 365
	asHours, err := time.ParseDuration(days + "h")
	if !found || err != nil || asHours.Abs() > mostDays*time.Hour || strings.ContainsAny(days, "hms") {
		return time.ParseDuration(text)
	}
	more, err := time.ParseDuration(cmp.Or(rest, "0"))
	return 24*asHours + more, err
}
