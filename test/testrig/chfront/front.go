//go:build linux || darwin

package main

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/ClickHouse/ch-go/compress"
	chproto "github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2/lib/proto"
)

// maxFieldSize is the default of a server's http_max_field_value_size.
const maxFieldSize = 128 << 10

var (
	exceptionCode = regexp.MustCompile(`Code: (\d+)`)
	escapeLiteral = strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	// interfaceFields are the URL parameters that are not settings.
	interfaceFields = map[string]bool{
		"query": true, "database": true, "default_format": true, "client_protocol_version": true,
		"compress": true, "decompress": true, "query_id": true, "quota_key": true, "wait_end_of_query": true,
	}
)

// front answers one request at a time.
type front struct {
	engine *engine
	mu     sync.Mutex
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	out, err := f.answer(r)
	if err == nil && len(out) > 0 && r.URL.Query().Get("compress") == "1" {
		z := compress.NewWriter(0, compress.LZ4)
		err = z.Compress(out)
		out = z.Data
	}
	if err != nil {
		if match := exceptionCode.FindStringSubmatch(err.Error()); match != nil {
			w.Header().Set("X-ClickHouse-Exception-Code", match[1])
		}
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_, _ = w.Write(out)
}

func (f *front) answer(r *http.Request) ([]byte, error) {
	fields := r.URL.Query()
	data, err := readBody(r)
	if err != nil {
		return nil, err
	}
	sql := fields.Get("query")
	if sql == "" {
		sql, data = string(data), nil
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	s, err := f.engine.open()
	if err != nil {
		return nil, err
	}
	defer s.close()
	if err := configure(s, fields); err != nil {
		return nil, err
	}
	switch {
	case strings.HasPrefix(sql, "SELECT displayName(), version(), revision()"):
		return hello(sql, f.engine.version)
	case len(data) > 0:
		return nil, insert(s, sql, data)
	}
	return s.run(sql, cmp.Or(fields.Get("default_format"), "TabSeparated"))
}

func readBody(r *http.Request) (body []byte, err error) {
	var in io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		if in, err = gzip.NewReader(in); err != nil {
			return nil, err
		}
	}
	if r.URL.Query().Get("decompress") == "1" {
		in = compress.NewReader(in)
	}
	body, err = io.ReadAll(in)
	if errors.Is(err, io.EOF) { // ch-go wraps it
		err = nil
	}
	return body, err
}

func configure(s session, fields url.Values) error {
	if database := fields.Get("database"); database != "" {
		if _, err := s.run("USE `"+database+"`", "Null"); err != nil {
			return err
		}
	}
	var settings []string
	for name := range fields {
		value := fields.Get(name)
		if len(value) > maxFieldSize {
			return fmt.Errorf("field %s is too long", name)
		}
		if !interfaceFields[name] {
			settings = append(settings, fmt.Sprintf("%s='%s'", name, escapeLiteral.Replace(value)))
		}
	}
	if len(settings) == 0 {
		return nil
	}
	_, err := s.run("SET "+strings.Join(settings, ", "), "Null")
	return err
}

// insert goes through a file: the engine ends inline data at the first blank line, and binary data can hold one.
func insert(s session, sql string, data []byte) error {
	at := strings.LastIndex(sql, "FORMAT ")
	if at < 0 {
		return errors.New("a request with data must name its FORMAT")
	}
	file := s.engine.dir + "/insert.data"
	if err := os.WriteFile(file, data, 0o600); err != nil {
		return err
	}
	_, err := s.run(sql[:at]+"FROM INFILE '"+escapeLiteral.Replace(file)+"' "+sql[at:], "Null")
	return err
}

// hello is framed at the client's revision and reports revision 0, so that the
// client reads every later answer as plain Native, which is what libchdb writes.
func hello(sql, version string) ([]byte, error) {
	block, buffer := proto.NewBlock(), new(chproto.Buffer)
	row := []any{"chfront", version, uint32(0), "UTC"}
	err := errors.Join(block.AddColumn("name", "String"), block.AddColumn("version", "String"),
		block.AddColumn("revision", "UInt32"), block.AddColumn("zone", "String"))
	if strings.Contains(sql, "readonly") {
		row, err = append(row, uint8(0)), errors.Join(err, block.AddColumn("readonly", "UInt8"))
	}
	err = errors.Join(err, block.Append(row...), block.Encode(buffer, proto.DBMS_TCP_PROTOCOL_VERSION))
	return buffer.Buf, err
}
