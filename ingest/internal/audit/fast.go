package audit

import (
	"bytes"
	"net/http"
	"slices"
	"time"

	"taintobserver/ingest/internal/jsonindex"
)

// Decode reads one event: by the fast path if that is sure of it, and else by Reference.
func Decode(v jsonindex.Value, e *Event) error {
	if Fast(v, e) {
		return nil
	}
	return Reference(v.Raw(), e)
}

// checker reads values, and remembers whether one of them was not of the usual type.
type checker struct{ unusual bool }

func (c *checker) require(ok bool) { c.unusual = c.unusual || !ok }

func (c *checker) is(v jsonindex.Value, kind jsonindex.Kind) jsonindex.Value {
	c.require(v.Kind() == kind)
	return v
}

func (c *checker) text(v jsonindex.Value) string {
	b := v.Text()
	c.require(b != "" || v.Kind() == jsonindex.String)
	return b
}

func (c *checker) time(v jsonindex.Value) time.Time {
	if v.Kind() == jsonindex.Null {
		return time.Time{}
	}
	t, err := ParseTime(c.text(v))
	c.require(err == nil)
	return t
}

// first checks a list of strings, and returns the first.
func (c *checker) first(list jsonindex.Value) jsonindex.Value {
	var first jsonindex.Value
	for v := range c.is(list, jsonindex.Array).Elements() {
		if c.is(v, jsonindex.String); !first.Exists() {
			first = v
		}
	}
	return first
}

// once guards a key that holds an object or array, since Reference would merge a second one into the first.
func (c *checker) once(seen *bool, v jsonindex.Value, kind jsonindex.Kind) jsonindex.Value {
	c.require(!*seen)
	*seen = true
	return c.is(v, kind)
}

// Fast decodes an event without copying it, and leaves its bodies unread until they are asked for.
// It returns false for any event on which Reference might fail or disagree.
func Fast(event jsonindex.Value, e *Event) bool {
	*e = Event{Plain: true}
	var (
		c                   checker
		received, completed time.Time
		seen                struct{ user, impersonated, ref, status, annotations bool }
	)
	for v := range c.is(event, jsonindex.Object).Members() {
		switch v.Key() {
		case "kind", "apiVersion", "level":
			c.is(v, jsonindex.String)
		case "auditID":
			e.AuditID = c.text(v)
		case "stage":
			e.Stage = c.text(v)
		case "requestURI":
			e.URI = c.text(v)
		case "verb":
			e.Verb = c.text(v)
		case "user":
			e.User, e.Pod = c.user(c.once(&seen.user, v, jsonindex.Object))
		case "impersonatedUser":
			e.Impersonated, _ = c.user(c.once(&seen.impersonated, v, jsonindex.Object))
		case "authenticationMetadata":
			for member := range c.is(v, jsonindex.Object).Members() {
				c.is(member, jsonindex.String)
			}
		case "sourceIPs":
			e.Address = c.first(v).Text()
		case "userAgent":
			e.UserAgent = c.text(v)
		case "objectRef":
			c.objectRef(c.once(&seen.ref, v, jsonindex.Object), e)
		case "responseStatus":
			c.status(c.once(&seen.status, v, jsonindex.Object), &e.Status)
		case "requestObject":
			e.Request = c.body(v)
		case "responseObject":
			e.Response = c.body(v)
		case "requestReceivedTimestamp":
			received = c.time(v)
		case "stageTimestamp":
			completed = c.time(v)
		case "annotations":
			c.annotations(c.once(&seen.annotations, v, jsonindex.Object), e)
		default:
			e.Plain = false
		}
	}
	e.setTimes(received, completed)
	return !c.unusual && !e.Completed.IsZero()
}

// body declines a body that is JSON in a string, which the caller may know how to unquote.
func (c *checker) body(v jsonindex.Value) Body {
	if v.Kind() == jsonindex.String {
		c.require(!RawBody(bytes.TrimSpace(v.Bytes())).Logged())
	}
	return IndexedBody(v)
}

func (c *checker) user(user jsonindex.Value) (name, pod string) {
	for v := range user.Members() {
		switch v.Key() {
		case "username":
			name = c.text(v)
		case "uid":
			c.is(v, jsonindex.String)
		case "groups":
			c.first(v)
		case "extra":
			for extra := range c.is(v, jsonindex.Object).Members() {
				if first := c.first(extra); extra.Key() == podNameKey {
					pod = first.Text()
				}
			}
		}
	}
	return name, pod
}

func (c *checker) objectRef(ref jsonindex.Value, e *Event) {
	for v := range ref.Members() {
		switch text := c.text(v); v.Key() {
		case "apiGroup":
			e.Group = text
		case "resource":
			e.Resource = text
		case "subresource":
			e.Subresource = text
		case "namespace":
			e.Namespace = text
		case "name":
			e.Name = text
		}
	}
}

func (c *checker) status(status jsonindex.Value, s *Status) {
	if string(status.Raw()) == `{"metadata":{},"code":200}` { // nearly all are
		s.Code = http.StatusOK
		return
	}
	var details bool
	for v := range status.Members() {
		switch v.Key() {
		case "code":
			code, ok := v.Int()
			c.require(ok)
			s.Code = code
		case "message":
			s.Message = c.text(v)
		case "metadata":
			c.require(c.is(v, jsonindex.Object).Empty())
		case "details":
			c.details(c.once(&details, v, jsonindex.Object), s)
		default:
			c.is(v, jsonindex.String)
		}
	}
}

func (c *checker) details(details jsonindex.Value, s *Status) {
	var causes bool
	for v := range details.Members() {
		switch v.Key() {
		case "name":
			s.Name = c.text(v)
		case "uid":
			s.UID = c.text(v)
		case "retryAfterSeconds":
			_, ok := v.Int()
			c.require(ok)
		case "causes":
			for cause := range c.once(&causes, v, jsonindex.Array).Elements() {
				var message string
				for member := range c.is(cause, jsonindex.Object).Members() {
					if text := c.text(member); member.Key() == "message" {
						message = text
					}
				}
				s.Causes = append(s.Causes, message)
			}
		default:
			c.is(v, jsonindex.String)
		}
	}
}

func (c *checker) annotations(annotations jsonindex.Value, e *Event) {
	for v := range annotations.Members() {
		if key := c.is(v, jsonindex.String).Key(); keepsAnnotation(key) {
			e.annotate(key, v.Text())
		}
	}
	if len(e.WebhookPatches) < 2 {
		return
	}
	e.sortPatches()
	c.require(len(slices.CompactFunc(e.WebhookPatches, func(a, b Annotation) bool { return a.Key == b.Key })) == len(e.WebhookPatches))
}
