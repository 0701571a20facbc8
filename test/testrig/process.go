package testrig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"
)

// Patience is how long a test waits for something that should happen. It allows for a loaded machine.
const Patience = 2 * time.Minute

// Eventually polls until check returns nil, and fails the test with its last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(25 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", Patience, err)
		}
	}
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WriteFile writes a file in a new temporary folder, and returns its path.
func WriteFile(t testing.TB, name, contents string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Check(t, os.WriteFile(path, []byte(contents), 0o600))
	return path
}

// The ports lie below those that the kernel hands out, which any connection could take before the server listens.
const firstPort, ports = 10_000, 22_000

// portOffset keeps test binaries apart, and portsTried keeps one from using a port twice.
var (
	portOffset = rand.Int32N(ports)
	portsTried atomic.Int32
)

// FreeAddress returns a loopback address that nothing listened on a moment ago.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for tries := 1; ; tries++ {
		address := fmt.Sprint("127.0.0.1:", firstPort+(portOffset+portsTried.Add(1))%ports)
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
		if err == nil || tries == 100 {
			Check(t, err)
			Check(t, listener.Close())
			return address
		}
	}
}

// Process is a program that runs until the test ends.
type Process struct {
	*os.Process
	t       testing.TB
	logFile string
	done    chan struct{}
	err     error
}

// StartProcess starts a program. The end of its output is shown if the test fails.
func StartProcess(t testing.TB, path string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, logFile: filepath.Join(t.TempDir(), "output"), done: make(chan struct{})}
	output, err := os.Create(p.logFile)
	Check(t, err)
	defer output.Close()
	cmd := exec.Command(path, args...)
	cmd.Stdout, cmd.Stderr = output, output
	Check(t, cmd.Start())
	p.Process = cmd.Process
	go func() {
		p.err = cmd.Wait()
		close(p.done)
	}()
	t.Cleanup(func() {
		if p.Crash(); t.Failed() {
			log := p.Output()
			t.Logf("%s wrote:\n%s", filepath.Base(path), log[max(0, len(log)-3000):])
		}
	})
	return p
}

// Output returns all that the program has written.
func (p *Process) Output() string {
	output, _ := os.ReadFile(p.logFile)
	return string(output)
}

// Await is Eventually, but gives up at once if the program has exited.
func (p *Process) Await(check func() error) {
	p.t.Helper()
	Eventually(p.t, func() error {
		select {
		case <-p.done:
			p.t.Fatalf("the program exited: %v", p.err)
		default:
		}
		return check()
	})
}

// Crash is kill -9.
func (p *Process) Crash() {
	_ = p.Kill() // It may have exited.
	<-p.done
}

// StopWith sends a signal, and returns how the program exited.
func (p *Process) StopWith(signal os.Signal) error {
	p.t.Helper()
	Check(p.t, p.Signal(signal))
	return p.Exit()
}

// Exit waits for the program to end, and returns how it did.
func (p *Process) Exit() error {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Fatal("the program has not exited")
	}
	return p.err
}
