package deploy

import (
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"taintobserver/test/testrig"
	"taintobserver/test/testrig/serverig"
)

func TestSystemdUnit(t *testing.T) {
	unit, binary := read(t, testrig.Path("deploy", "systemd", "taint-observer.service")), testrig.Observer(t)
	setting := func(name string) string {
		return regexp.MustCompile(`(?m)^` + name + `=(.*)$`).FindStringSubmatch(unit)[1]
	}
	command := strings.Fields(setting("ExecStart"))

	service := container{args: command[1:], env: []string{"OBSERVER_LISTEN=127.0.0.1:0"}, mounts: map[string]string{"/var/lib/" + setting("StateDirectory"): t.TempDir()}}
	observer, err := service.serve(t, binary)
	testrig.Check(t, err)
	_, err = serverig.Endpoint{T: t, URL: observer.URL}.OK(http.MethodGet, "/-/ready", nil)
	testrig.Check(t, err)
	testrig.Check(t, observer.stop())

	// An unknown setting is only a warning, so any mention of the unit counts.
	complaints := func(unit string) string {
		path := testrig.WriteFile(t, "taint-observer.service", breakOnce(t, unit, command[0], binary))
		out, _ := exec.CommandContext(t.Context(), testrig.Program(t, "systemd-analyze"), "verify", path).CombinedOutput()
		return strings.Join(regexp.MustCompile(`.*taint-observer.*`).FindAllString(string(out), -1), "\n")
	}
	if text := complaints(unit); text != "" {
		t.Error(text)
	}
	if complaints(breakOnce(t, unit, "ProtectHome", "ProtectHouse")) == "" {
		t.Error("a misspelt setting passes")
	}
}
