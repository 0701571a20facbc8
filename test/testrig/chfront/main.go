//go:build linux || darwin

// Command chfront serves libchdb over as much of ClickHouse's HTTP interface as
// clickhouse-go needs. It is for tests: it has no users, no TLS and no native
// protocol. It prints its address, and ends with its data when its standard
// input is closed.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"syscall"
)

func main() {
	library := flag.String("lib", os.Getenv("CHDB_LIB"), "path of libchdb.so")
	port := flag.Int("port", 0, "port on 127.0.0.1")
	flag.Parse()
	if err := run(*library, *port); err != nil {
		log.Fatal(err)
	}
	// The engine's threads are still at work, and would crash in its exit handlers.
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
}

func run(library string, port int) error {
	dir, err := os.MkdirTemp("", "chfront")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	engine, err := loadEngine(library, dir)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return err
	}
	fmt.Println(listener.Addr())
	go func() { log.Print(http.Serve(listener, &front{engine: engine})) }()
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}
