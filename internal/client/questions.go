package client

import (
	"cmp"
	"context"
	"net/url"
	"os"

	"taintobserver/internal/ask"
	"taintobserver/internal/present/report"
)

// FromEnvironment fills in --server and --ca where they were not given, so that a command pasted from an alert runs.
func (o *Options) FromEnvironment() {
	o.Server, o.CAFile = cmp.Or(o.Server, os.Getenv("OBSERVER_SERVER")), cmp.Or(o.CAFile, os.Getenv("OBSERVER_CA"))
}

// Why takes the parameters of /api/v1/why.
func (c *Client) Why(ctx context.Context, query url.Values) (ask.Why, error) {
	return getJSON[ask.Why](ctx, c, "why", query)
}

// Changes takes the parameters of /api/v1/changes.
func (c *Client) Changes(ctx context.Context, query url.Values) (ask.Changes, error) {
	return getJSON[ask.Changes](ctx, c, "changes", query)
}

// Taints takes the parameters of /api/v1/taints.
func (c *Client) Taints(ctx context.Context, query url.Values) (ask.Taints, error) {
	return getJSON[ask.Taints](ctx, c, "taints", query)
}

// WritersWhere takes the parameters of /api/v1/writers.
func (c *Client) WritersWhere(ctx context.Context, query url.Values) (report.Writers, error) {
	return getJSON[report.Writers](ctx, c, "writers", query)
}
