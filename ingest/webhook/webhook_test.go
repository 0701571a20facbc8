package webhook

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/klauspost/compress/zstd"

	"taintobserver/ingest"
	"taintobserver/test/testrig/auditrig"
)

var story = auditrig.NewClobber("n1", time.Now())

// receiver is a handler, and what its sink was given.
type receiver struct {
	Handler
	facts, batches int
	counts         ingest.Counts
	accept         func() error
}

func newReceiver() *receiver {
	r := &receiver{accept: func() error { return nil }}
	r.Identify = func(request *http.Request) (Sender, error) {
		if request.Header.Get(FirehoseAccessKey) == "wrong" {
			return Sender{}, &Error{http.StatusUnauthorized, "unknown token"}
		}
		return Sender{Name: "test", Options: ingest.Options{Cluster: "east"}, Sink: r}, nil
	}
	return r
}

func (r *receiver) Accept(_ context.Context, batch ingest.Batch) error {
	err := r.accept()
	if err == nil {
		r.facts, r.batches, r.counts = r.facts+len(batch.Facts), r.batches+1, r.counts.Plus(batch.Counts["east"])
	}
	return err
}

func (r *receiver) post(body io.Reader, headers ...string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodPost, "/audit", body), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	r.ServeHTTP(response, request)
	return response
}

func pack[W io.WriteCloser](newWriter func(io.Writer) W, data []byte) []byte {
	var packed bytes.Buffer
	w := newWriter(&packed)
	_, _ = w.Write(data)
	w.Close()
	return packed.Bytes()
}

func gzipped(data []byte) []byte { return pack(gzip.NewWriter, data) }

func TestBodies(t *testing.T) {
	const limit = 3 * pooledBuffer
	list := auditrig.List(story...)
	padded := func(size int) []byte { return append(bytes.Repeat([]byte(" "), size-len(list)), list...) }
	newZstd := func(w io.Writer) *zstd.Encoder {
		encoder, _ := zstd.NewWriter(w)
		return encoder
	}
	for name, test := range map[string]struct {
		body          []byte
		encoding      string
		status, facts int
	}{
		"an EventList":            {list, "", 200, 4},
		"lines":                   {auditrig.Lines(story...), "", 200, 4},
		"gzip":                    {gzipped(list), "gzip", 200, 4},
		"gzip without a header":   {gzipped(list), "", 200, 4},
		"zstd":                    {pack(newZstd, list), "zstd", 200, 4},
		"deflate":                 {pack(zlib.NewWriter, list), "deflate", 200, 4},
		"no items":                {auditrig.List(), "", 200, 0},
		"bad items among good":    {auditrig.List(story[0], []byte(`7`), []byte(`{"auditID":"x","stageTimestamp":"soon"}`), story[2]), "", 200, 2 + 1 /* the gap */},
		"bad items alone":         {auditrig.List([]byte(`{"auditID":[]}`)), "", 200, 0},
		"exactly the limit":       {padded(limit), "", 200, 4},
		"over the limit":          {padded(limit + 1), "", 413, 0},
		"over it once unpacked":   {gzipped(padded(limit + 1)), "gzip", 413, 0},
		"compressed twice":        {gzipped(gzipped(list)), "gzip", 415, 0},
		"an unknown encoding":     {list, "br", 415, 0},
		"a gzip that was cut off": {gzipped(list)[:200], "gzip", 400, 0},
		"no JSON":                 {[]byte("<html>Sign in</html>"), "", 400, 0},
		"nothing":                 {nil, "", 400, 0},
	} {
		r := newReceiver()
		r.MaxBody = limit
		if got := r.post(bytes.NewReader(test.body), "Content-Encoding", test.encoding); got.Code != test.status || r.facts != test.facts {
			t.Errorf("%s: %d %s with %d facts, want %d with %d", name, got.Code, got.Body, r.facts, test.status, test.facts)
		}
	}
}

func TestBadItemIsCounted(t *testing.T) {
	r := newReceiver()
	got := r.post(bytes.NewReader(auditrig.List(story[0], bytes.Replace(story[2], []byte(`"stageTimestamp":"`), []byte(`"stageTimestamp":"x`), 1))))
	if r.counts.Unreadable != 1 || !strings.Contains(got.Body.String(), `"events":1,"unreadable":1`) {
		t.Errorf("counted %+v, and answered %s", r.counts, got.Body)
	}
}

func TestAnnouncedLengthIsRefusedUnread(t *testing.T) {
	request, response := httptest.NewRequest(http.MethodPost, "/audit", iotest.ErrReader(errors.New("read"))), httptest.NewRecorder()
	request.ContentLength = DefaultMaxBody + 1
	if newReceiver().ServeHTTP(response, request); response.Code != http.StatusRequestEntityTooLarge {
		t.Errorf("got %d %s", response.Code, response.Body)
	}
}

func TestBrokenUploadStoresNothing(t *testing.T) {
	r := newReceiver()
	if got := r.post(io.MultiReader(bytes.NewReader(auditrig.Lines(story...)), iotest.ErrReader(io.ErrUnexpectedEOF))); got.Code != 400 || r.batches > 0 {
		t.Errorf("got %d, and %d batches", got.Code, r.batches)
	}
}

func wantRetry(t *testing.T, got *httptest.ResponseRecorder, status int) {
	t.Helper()
	if got.Code != status || got.Header().Get("Retry-After") == "" {
		t.Errorf("got %d %v %s, want %d with Retry-After", got.Code, got.Header(), got.Body, status)
	}
}

func TestStoreFailureAsksForARetry(t *testing.T) {
	r := newReceiver()
	r.accept = func() error { return errors.New("disk full") }
	wantRetry(t, r.post(bytes.NewReader(auditrig.List(story...))), 503)
	wantRetry(t, r.post(bytes.NewReader(firehoseBody(cloudWatch(story...))), firehoseRequestID, "id"), 503)
}

func TestOverloadIsRefusedAndPasses(t *testing.T) {
	r, held := newReceiver(), 0
	large := append(auditrig.List(story...), bytes.Repeat([]byte(" "), 8<<20-blockSize)...)
	// Each request makes the next while it waits for the store, until memory runs out.
	r.accept = func() error {
		held++
		if got := r.post(bytes.NewReader(large)); got.Code != 200 {
			wantRetry(t, got, 429)
		}
		return nil
	}
	for range 2 {
		held = 0
		if got := r.post(bytes.NewReader(large)); got.Code != 200 || held != 2*DefaultMaxBody/(8<<20) {
			t.Errorf("got %d, with %d requests at once", got.Code, held)
		}
	}
}

// stalled is the rest of a body, which does not come until the test has done something else.
type stalled func()

func (s stalled) Read([]byte) (int, error) {
	s()
	return 0, io.ErrUnexpectedEOF
}

func TestSlowUploadsHoldOnlyWhatTheyHaveSent(t *testing.T) {
	for name, upload := range map[string]struct {
		start   []byte
		headers []string
	}{
		"plain":    {start: bytes.Repeat([]byte(" "), 1000)},
		"zstd":     {start: zstdMagic},
		"Firehose": {[]byte(`{"records":[`), []string{firehoseRequestID, "id"}},
	} {
		r, open, status := newReceiver(), 0, 0
		var next func()
		next = func() {
			if open++; open <= 500 {
				r.post(io.MultiReader(bytes.NewReader(upload.start), stalled(sync.OnceFunc(next))), upload.headers...)
			} else {
				status = r.post(bytes.NewReader(auditrig.List(story...))).Code
			}
		}
		if next(); status != 200 {
			t.Errorf("beside %d %s uploads, a batch got %d", open-1, name, status)
		}
	}
}

// cloudWatch is a record of a subscription filter.
func cloudWatch(events ...auditrig.Event) []byte {
	var entries []string
	for _, e := range events {
		entries = append(entries, fmt.Sprintf(`{"id":"1","timestamp":1,"message":%s}`, strconv.Quote(string(e))))
	}
	return gzipped([]byte(`{"messageType":"DATA_MESSAGE","owner":"1","logGroup":"/aws/eks/prod/cluster","logStream":"kube-apiserver-audit-1","subscriptionFilters":["a"],"logEvents":[` + strings.Join(entries, ",") + `]}`))
}

func firehoseBody(records ...[]byte) []byte {
	var list []string
	for _, data := range records {
		list = append(list, `{"data":"`+base64.StdEncoding.EncodeToString(data)+`"}`)
	}
	return []byte(`{"requestId":"id","timestamp":1578090901599,"records":[` + strings.Join(list, ",") + `]}`)
}

// wantFirehoseReply checks the reply against the published contract. Firehose takes any other for a 500.
func wantFirehoseReply(t *testing.T, got *httptest.ResponseRecorder, status int) {
	t.Helper()
	var body struct {
		RequestID, ErrorMessage string
		Timestamp               int64
	}
	err := json.Unmarshal(got.Body.Bytes(), &body)
	header := got.Header()
	if err != nil || got.Code != status || !strings.Contains(got.Body.String(), `"requestId":"id"`) || time.Since(time.UnixMilli(body.Timestamp)).Abs() > time.Hour ||
		(body.ErrorMessage == "") != (status == 200) || header.Get("Content-Type") != "application/json" ||
		header.Get("Content-Length") != strconv.Itoa(got.Body.Len()) || header.Get("Content-Encoding") != "" {
		t.Errorf("got %d %v %s, want a conforming %d", got.Code, header, got.Body, status)
	}
}

func TestFirehose(t *testing.T) {
	control := gzipped([]byte(`{"messageType":"CONTROL_MESSAGE","logEvents":[{"id":"","timestamp":1,"message":"CWL CONTROL MESSAGE: Checking health of destination Firehose."}]}`))
	body := firehoseBody(control, cloudWatch(story[:2]...), nil, story[2], cloudWatch(story[3]))
	for name, test := range map[string]struct {
		body                      []byte
		headers                   []string
		status, facts, unreadable int
	}{
		"plain":                 {body, nil, 200, 4, 0},
		"gzip":                  {gzipped(body), []string{"Content-Encoding", "gzip"}, 200, 4, 0},
		"a health check alone":  {firehoseBody(control), nil, 200, 0, 0},
		"a bad record is a gap": {bytes.Replace(body, []byte(`{"data":""}`), []byte(`{"data":"?"},7`), 1), nil, 200, 4 + 2, 2},
		"a wrong key":           {body, []string{FirehoseAccessKey, "wrong"}, 401, 0, 0},
		"cut off":               {body[:len(body)-1], nil, 400, 0, 0},
		"no records":            {[]byte(`{"requestId":"id"}`), nil, 400, 0, 0},
		"an endless value":      {[]byte(`{"records":[{"data":"` + strings.Repeat("A", 2*maxFirehoseValue)), nil, 400, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newReceiver()
			wantFirehoseReply(t, r.post(bytes.NewReader(test.body), append(test.headers, firehoseRequestID, "id")...), test.status)
			if r.facts != test.facts || r.counts.Unreadable != int64(test.unreadable) {
				t.Errorf("%d facts and %+v", r.facts, r.counts)
			}
		})
	}
}

func TestFirehoseIsStreamedWhateverItsSize(t *testing.T) {
	n := &auditrig.Node{Name: "n1"}
	var records [][]byte
	for range 5 {
		var events []auditrig.Event
		for range factsPerFlush / 2 {
			events = append(events, n.Touch(time.Now()))
		}
		records = append(records, cloudWatch(events...))
	}
	r := newReceiver()
	r.MaxBody = 1000
	wantFirehoseReply(t, r.post(bytes.NewReader(firehoseBody(records...)), firehoseRequestID, "id"), 200)
	if r.facts != 5*factsPerFlush/2 || r.batches < 2 {
		t.Errorf("%d facts in %d batches", r.facts, r.batches)
	}
}

func FuzzFirehose(f *testing.F) {
	f.Add(firehoseBody(story[0], cloudWatch(story[1])))
	f.Add([]byte(`{"records":[null,{"data":1}],"x":{},"requestId":4}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		got := newReceiver().post(bytes.NewReader(body), firehoseRequestID, "id")
		if got.Code == 200 {
			wantFirehoseReply(t, got, 200)
		} else {
			wantFirehoseReply(t, got, 400)
		}
	})
}
