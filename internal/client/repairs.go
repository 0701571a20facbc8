package client

import (
	"context"
	"net/url"

	"taintobserver/internal/repair"
)

// Repairs covers every cluster if cluster is empty, and every node if none is named.
func (c *Client) Repairs(ctx context.Context, cluster string, nodes []string) (repair.List, error) {
	return getJSON[repair.List](ctx, c, "repairs", url.Values{"cluster": {cluster}, "node": nodes})
}
