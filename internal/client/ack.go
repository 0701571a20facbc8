package client

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"

	"taintobserver/detect"
	"taintobserver/internal/serve/api"
)

// Acknowledge stops a finding's alert, and returns the finding.
func (c *Client) Acknowledge(ctx context.Context, id, reason string) (detect.Finding, error) {
	body, err := json.Marshal(api.Ack{Reason: reason})
	if err != nil {
		return detect.Finding{}, err
	}
	return c.ack(ctx, http.MethodPost, id, bytes.NewReader(body))
}

// Unacknowledge undoes Acknowledge.
func (c *Client) Unacknowledge(ctx context.Context, id string) (detect.Finding, error) {
	return c.ack(ctx, http.MethodDelete, id, nil)
}

func (c *Client) ack(ctx context.Context, method, id string, body io.Reader) (f detect.Finding, err error) {
	err = c.call(ctx, method, "findings/"+segment(id)+"/ack", nil, body, func(reply io.Reader) error { return json.NewDecoder(reply).Decode(&f) })
	return f, err
}
