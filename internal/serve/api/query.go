package api

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"taintobserver/detect"
	"taintobserver/internal/ask"
	"taintobserver/store"
)

const (
	defaultLimit = 1000
	maxLimit     = 10_000
	maxListed    = 500
)

var (
	statuses    = []detect.Status{detect.Open, detect.Resolved, detect.Ignored, detect.Withdrawn, detect.Superseded}
	standing    = statuses[:3]
	severities  = []detect.Severity{detect.Info, detect.Warning, detect.Critical}
	confidences = []detect.Confidence{detect.Low, detect.Medium, detect.High}
)

// list takes a parameter that is repeated, or has commas.
func (r request) list(name string) []string {
	var values []string
	for _, value := range r.URL.Query()[name] {
		values = append(values, strings.FieldsFunc(value, func(c rune) bool { return c == ',' })...)
	}
	return values
}

func oneOf[T ~string](r request, name string, allowed []T) ([]T, error) {
	var values []T
	for _, value := range r.list(name) {
		if !slices.Contains(allowed, T(value)) {
			return nil, fmt.Errorf("%s: %q is not one of %v", name, value, allowed)
		}
		values = append(values, T(value))
	}
	return values, nil
}

// atLeast returns the named value and those above it.
func atLeast[T ~string](r request, name string, ascending []T) ([]T, error) {
	values, err := oneOf(r, name, ascending)
	if len(values) == 0 {
		return nil, err
	}
	return ascending[slices.Index(ascending, values[0]):], nil
}

// instant reads an RFC 3339 time, or a duration before now.
func (r request) instant(name string, now time.Time) (time.Time, error) {
	value := r.URL.Query().Get(name)
	if value == "" {
		return time.Time{}, nil
	}
	if ago, err := ask.ParseSpan(value); err == nil {
		return now.Add(-ago), nil
	}
	t, err := time.Parse(time.RFC3339, value)
	if err != nil {
		return t, fmt.Errorf("%s: %q is neither a time such as 2026-01-02T15:04:05Z nor a duration such as 2h", name, value)
	}
	return t, nil
}

func (r request) findingQuery(now time.Time) (store.FindingQuery, error) {
	clusters, err := r.clusters()
	if err != nil {
		return store.FindingQuery{}, err
	}
	q := store.FindingQuery{Clusters: clusters, Nodes: r.list("node"), Limit: defaultLimit}
	var errs [9]error
	q.Kinds, errs[0] = oneOf(r, "kind", detect.Kinds())
	q.Statuses, errs[1] = oneOf(r, "status", slices.Concat(statuses, []detect.Status{"all"}))
	q.Severities, errs[2] = atLeast(r, "minSeverity", severities)
	q.Confidences, errs[3] = atLeast(r, "minConfidence", confidences)
	q.Since, errs[4] = r.instant("since", now)
	q.Until, errs[5] = r.instant("until", now)
	if value := r.URL.Query().Get("limit"); value != "" {
		if q.Limit, err = strconv.Atoi(value); err != nil || q.Limit < 1 {
			errs[6] = fmt.Errorf("limit: %q is not a positive number", value)
		}
		q.Limit = min(q.Limit, maxLimit)
	}
	if value := r.URL.Query().Get("next"); value != "" {
		micros, id, _ := strings.Cut(value, ".")
		at, err := strconv.ParseInt(micros, 10, 64)
		if q.AfterTime, q.AfterID = time.UnixMicro(at), id; err != nil || id == "" {
			errs[7] = fmt.Errorf("next: %q is not from an earlier reply", value)
		}
	}
	if max(len(q.Clusters), len(q.Nodes), len(q.Kinds), len(q.Statuses)) > maxListed {
		errs[8] = fmt.Errorf("a filter has over %d values", maxListed)
	}
	if err := errors.Join(errs[:]...); err != nil {
		return q, reject(http.StatusBadRequest, "%v", err)
	}
	if len(q.Statuses) == 0 {
		q.Statuses = standing
	} else if slices.Contains(q.Statuses, "all") {
		q.Statuses = nil
	}
	return q, nil
}

func pageAfter(f *store.Finding) string { return fmt.Sprintf("%d.%s", f.Time.UnixMicro(), f.ID) }
