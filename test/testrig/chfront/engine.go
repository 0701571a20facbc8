//go:build linux || darwin

package main

import (
	"bytes"
	"errors"
	"unsafe"

	"github.com/ebitengine/purego"
)

// engine is libchdb, the ClickHouse engine without a server.
type engine struct {
	dir     string
	version string

	connect     func(argc int32, argv []*byte) *uintptr
	disconnect  func(conn *uintptr)
	query       func(conn uintptr, sql string, sqlLen int, format string, formatLen int) uintptr
	resultError func(result uintptr) string
	resultData  func(result uintptr) *byte
	resultLen   func(result uintptr) int
	resultFree  func(result uintptr)
}

func loadEngine(library, dir string) (*engine, error) {
	handle, err := purego.Dlopen(library, purego.RTLD_NOW)
	if err != nil {
		return nil, err
	}
	e := &engine{dir: dir}
	var handleSignals func(int32)
	for name, fn := range map[string]any{
		"set_signal_handlers_enabled": &handleSignals,
		"connect":                     &e.connect,
		"close_conn":                  &e.disconnect,
		"query_n":                     &e.query,
		"result_error":                &e.resultError,
		"result_buffer":               &e.resultData,
		"result_length":               &e.resultLen,
		"destroy_query_result":        &e.resultFree,
	} {
		purego.RegisterLibFunc(fn, handle, "chdb_"+name)
	}
	handleSignals(0) // they belong to the Go runtime

	// The engine lives for as long as one session is open, so this one is never closed.
	s, err := e.open()
	if err != nil {
		return nil, err
	}
	version, err := s.run("SELECT version()", "RawBLOB")
	e.version = string(version)
	return e, err
}

// session has its own settings and current database.
type session struct {
	engine *engine
	conn   *uintptr
}

func (e *engine) open() (session, error) {
	cString := func(s string) *byte { return &append([]byte(s), 0)[0] }
	conn := e.connect(2, []*byte{cString("clickhouse"), cString("--path=" + e.dir)})
	if conn == nil {
		return session{}, errors.New("chdb_connect failed")
	}
	return session{e, conn}, nil
}

func (s session) close() { s.engine.disconnect(s.conn) }

func (s session) run(sql, format string) ([]byte, error) {
	e := s.engine
	result := e.query(*s.conn, sql, len(sql), format, len(format))
	defer e.resultFree(result)
	if message := e.resultError(result); message != "" {
		return nil, errors.New(message)
	}
	return bytes.Clone(unsafe.Slice(e.resultData(result), e.resultLen(result))), nil
}
