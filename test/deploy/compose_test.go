package deploy

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"taintobserver/test/testrig"
	"taintobserver/test/testrig/chrig"
	"taintobserver/test/testrig/kafkarig"
	"taintobserver/test/testrig/serverig"
)

type service struct {
	Image, Restart string
	Command        []string
	Environment    map[string]string
	Logging        struct{ Options map[string]string }
	Healthcheck    struct{ Test []string }
	Volumes        []struct{ Type, Source, Target string }
	Ports          []struct {
		HostIP string `json:"host_ip"`
		Target int
	}
}

type stack map[string]service

func composeConfig(t *testing.T, text string) (stack, error) {
	out, err := output(t, testrig.Path(), []string{"CLICKHOUSE_PASSWORD=" + chrig.Password}, testrig.Program(t, "docker-compose"),
		"--project-directory", testrig.Path(), "--file", testrig.WriteFile(t, "compose.yaml", text), "config", "--format", "json")
	if err != nil {
		return nil, err
	}
	var config struct{ Services stack }
	testrig.Check(t, json.Unmarshal([]byte(out), &config))
	return config.Services, config.Services.check()
}

var pinned = regexp.MustCompile(`:v?\d+\.\d+\.\d+`)

// check covers what compose itself leaves until it runs.
func (s stack) check() error {
	var faults []error
	fault := func(format string, args ...any) { faults = append(faults, fmt.Errorf(format, args...)) }
	for name, service := range s {
		if service.Image != "" && !pinned.MatchString(service.Image) {
			fault("%s: the image %s is not pinned", name, service.Image)
		}
		if service.Restart != "" && service.Healthcheck.Test == nil {
			fault("%s has no health check", name)
		}
		if service.Restart != "" && service.Logging.Options["max-size"] == "" {
			fault("%s has no limit on its log", name)
		}
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" {
				fault("%s: port %d is not on loopback", name, port.Target)
			}
		}
		for _, volume := range service.Volumes {
			if _, err := os.Stat(volume.Source); volume.Type == "bind" && err != nil {
				fault("%s: %w", name, err)
			}
		}
	}
	args := s["observer"].Command
	if !strings.Contains(s["kafka"].Environment["KAFKA_ADVERTISED_LISTENERS"]+",", "://"+flagValue(args, "--kafka-brokers")+",") {
		fault("Kafka does not advertise the observer's broker")
	}
	if flagValue(s["topic"].Command, "--topic") != flagValue(args, "--kafka-topic") {
		fault("nothing creates the observer's topic")
	}
	dsn, err := url.Parse(flagValue(args, "--clickhouse"))
	if err != nil || dsn.User.Username() != s[dsn.Hostname()].Environment["CLICKHOUSE_USER"] {
		fault("the observer's DSN names no user of a ClickHouse service")
	}
	if flagValue(s["captures"].Command, "--server") != "http://observer"+flagValue(args, "--listen") {
		fault("the captures go to an address on which the observer does not listen")
	}
	return errors.Join(faults...)
}

func (s service) container(t *testing.T, peers map[string]string) container {
	c := container{args: s.Command, mounts: map[string]string{}, peers: peers}
	for name, value := range s.Environment {
		c.env = append(c.env, name+"="+value)
	}
	for _, volume := range s.Volumes {
		if c.mounts[volume.Target] = volume.Source; volume.Type != "bind" {
			c.mounts[volume.Target] = t.TempDir()
		}
	}
	return c
}

func TestCompose(t *testing.T) {
	text, binary := read(t, testrig.Path("docker-compose.yaml")), testrig.Observer(t)
	services, err := composeConfig(t, text)
	testrig.Check(t, err)
	dsn, topic := chrig.DSN(t), kafkarig.New(t, 6)
	peers := map[string]string{"--clickhouse": dsn, "--kafka-brokers": strings.Join(topic.Brokers, ","), "--kafka-topic": topic.Name}

	t.Run("its commands fill the tables that the dashboards read", func(t *testing.T) {
		observer, err := services["observer"].container(t, peers).serve(t, binary, "--settle=1s")
		testrig.Check(t, err)
		runAgainst := func(c container) {
			t.Helper()
			c.peers = map[string]string{"--server": observer.URL}
			args, err := c.localArgs()
			testrig.Check(t, err)
			mustRun(t, t.TempDir(), c.env, binary, args...)
		}
		runAgainst(container{args: services["observer"].Healthcheck.Test[2:]}) // After CMD and the program.
		api := serverig.Endpoint{T: t, URL: observer.URL}
		runAgainst(services["captures"].container(t, nil))
		api.WaitJudged()
		loaded := api.Findings("")

		var replayed int
		for _, capture := range testrig.AllCaptures(t) {
			name := strings.TrimSuffix(filepath.Base(capture), ".jsonl.gz")
			if counts := loaded.Coverage.Clusters[name]; time.Since(counts.To) > 10*time.Minute {
				t.Errorf("the cluster %s ends at %v", name, counts.To)
			}
			replayed += strings.Count(mustRun(t, "", nil, binary, "replay", "--output=json", capture), `"summary":`)
		}
		inSQL := chrig.Value[uint64](t, chrig.Connect(t, dsn), "SELECT count() FROM findings WHERE time > now() - INTERVAL 1 HOUR")
		if len(loaded.Findings) != replayed || int(inSQL) != replayed {
			t.Errorf("replay has %d findings, the API %d, and the last hour in ClickHouse %d", replayed, len(loaded.Findings), inSQL)
		}

		runAgainst(services["captures"].container(t, nil))
		api.WaitJudged()
		if again := api.Findings("").Coverage.Events; again != loaded.Coverage.Events {
			t.Errorf("a second run took the events from %d to %d", loaded.Coverage.Events, again)
		}
		testrig.Check(t, observer.stop())
	})

	t.Run("Prometheus and Alertmanager accept their files", func(t *testing.T) {
		dir := t.TempDir()
		for _, volume := range slices.Concat(services["prometheus"].Volumes, services["alertmanager"].Volumes) {
			if volume.Type == "bind" {
				testrig.Check(t, os.WriteFile(filepath.Join(dir, filepath.Base(volume.Target)), []byte(read(t, volume.Source)), 0o600))
			}
		}
		mustRun(t, dir, nil, testrig.Program(t, "promtool"), "check", "config", "prometheus.yml")
		mustRun(t, dir, nil, testrig.Program(t, "amtool"), "check-config", "alertmanager.yml")
		targets := regexp.MustCompile(`targets: \["(.*)"]`).FindAllStringSubmatch(read(t, filepath.Join(dir, "prometheus.yml")), -1)
		for _, target := range targets {
			if host, port, _ := net.SplitHostPort(target[1]); len(services[host].Ports) == 0 || fmt.Sprint(services[host].Ports[0].Target) != port {
				t.Errorf("no service listens on %s", target[1])
			}
		}
		if len(targets) != 2 {
			t.Errorf("want the observer and Alertmanager as targets, got %v", targets)
		}
	})

	t.Run("Grafana has every variable that its provisioning reads", func(t *testing.T) {
		provisioning := read(t, testrig.Path("dashboards", "provisioning", "datasources", "taint-observer.yaml"))
		for _, variable := range regexp.MustCompile(`\$\{?(\w+)`).FindAllStringSubmatch(provisioning, -1) {
			if services["grafana"].Environment[variable[1]] == "" {
				t.Errorf("%s is not set", variable[1])
			}
		}
	})

	for _, broken := range []struct{ right, wrong, cause string }{
		{"stop_grace_period", "stop_grace", "stop_grace"},
		{`"127.0.0.1:9740:9740"`, `"9740:9740"`, "not on loopback"},
		{"deploy/compose/prometheus.yaml", "deploy/prometheus.yaml", "deploy/prometheus.yaml"},
		{"max-size: 10m, ", "compress: \"true\", ", "no limit on its log"},
		{"--topic=audit", "--topic=events", "nothing creates"},
		{"--external-url", "--public-url", "unknown flag"},
		{"--allow-anonymous", "--public-metrics", "needs authentication"},
	} {
		t.Run("broken by "+broken.wrong, func(t *testing.T) {
			services, err := composeConfig(t, breakOnce(t, text, broken.right, broken.wrong))
			if err == nil {
				_, err = services["observer"].container(t, peers).serve(t, binary)
			}
			wantFailure(t, err, broken.cause)
		})
	}
}
