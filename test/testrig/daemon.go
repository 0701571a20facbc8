package testrig

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// Daemon is a server that several tests may share. It ends with the test binary at the
// latest, however that ends, and its folder is then removed.
type Daemon struct {
	shell   *exec.Cmd
	control io.Writer
	logFile string
}

// supervise waits for a signal's name on its input. The input ends without one when the test binary does.
const supervise = `"$@" & trap '' INT TERM; if read -r signal; then kill -s "$signal" $!; wait; else kill -s KILL $!; wait; rm -rf "$0"; fi`

// StartDaemon starts a command in dir, with more environment variables.
func StartDaemon(dir string, env []string, command ...string) (*Daemon, error) {
	d := &Daemon{shell: exec.Command("sh", append([]string{"-c", supervise, dir}, command...)...), logFile: filepath.Join(dir, "output")}
	output, err := os.Create(d.logFile)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	d.shell.Dir, d.shell.Env, d.shell.Stdout, d.shell.Stderr = dir, append(os.Environ(), env...), output, output
	if d.control, err = d.shell.StdinPipe(); err != nil {
		return nil, err
	}
	return d, d.shell.Start()
}

// Stop sends a signal, such as TERM or KILL, and waits for the server to end. The folder stays.
func (d *Daemon) Stop(signal string) {
	_, _ = fmt.Fprintln(d.control, signal) // It may have been stopped before.
	_ = d.shell.Wait()
}

// Output returns the end of what the server has written.
func (d *Daemon) Output() string {
	output, _ := os.ReadFile(d.logFile)
	return string(output[max(0, len(output)-3000):])
}
