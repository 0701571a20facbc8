package kafkarig

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"taintobserver/test/testrig"
)

// The one user of a secured cluster, who has no rights at first.
const (
	User     = "observer"
	Password = "s3cret"
)

// libraries is a folder with the jar files of Apache Kafka.
var libraries = os.Getenv("KAFKA_LIBS")

// Cluster is Apache Kafka in KRaft mode, on loopback. Every broker is a controller too.
type Cluster struct {
	// Brokers are plain listeners, by the broker's ID. Their clients may do anything.
	Brokers []string
	// Secured are listeners that want TLS and SCRAM, and check ACLs. Only StartSecured opens them.
	Secured []string

	dirs    []string
	daemons []*testrig.Daemon
}

var shared struct {
	sync.Mutex
	*Cluster
}

// sharedCluster is one broker for all the tests of a package.
func sharedCluster(t testing.TB) *Cluster {
	shared.Lock()
	defer shared.Unlock()
	if shared.Cluster == nil {
		dir, err := os.MkdirTemp("", "kafka") //nolint:usetesting // it outlives the test
		testrig.Check(t, err)
		c := &Cluster{dirs: []string{dir}}
		c.start(t, "")
		shared.Cluster = c
	}
	return shared.Cluster
}

// Start starts a cluster for one test, which may then stop its brokers.
func Start(t testing.TB, brokers int) *Cluster {
	t.Helper()
	c := newCluster(t, brokers)
	c.start(t, "")
	return c
}

// StartSecured starts one broker that also has a secured listener, with the given certificate.
func StartSecured(t testing.TB, certificate *testrig.KeyPair) *Cluster {
	t.Helper()
	c := newCluster(t, 1)
	c.Secured = []string{testrig.FreeAddress(t)}
	c.start(t, fmt.Sprintf(securedSettings, keystore(t, certificate)))
	return c
}

func newCluster(t testing.TB, brokers int) *Cluster {
	if libraries == "" {
		testrig.Missing(t, "set KAFKA_LIBS to a folder with Apache Kafka's jar files; .ci/install-tools installs them")
	}
	c := new(Cluster)
	for range brokers {
		c.dirs = append(c.dirs, t.TempDir())
	}
	t.Cleanup(func() {
		for id, daemon := range c.daemons {
			if daemon.Stop("KILL"); t.Failed() {
				t.Logf("broker %d wrote:\n%s", id, daemon.Output())
			}
		}
	})
	return c
}

// The internal topics are small and the timers short, so that tests are quick.
const settings = `process.roles=broker,controller
node.id=%d
log.dirs=data
listeners=%s
controller.quorum.voters=%s
controller.listener.names=CONTROLLER
inter.broker.listener.name=PLAINTEXT
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL
default.replication.factor=%[4]d
offsets.topic.replication.factor=%[4]d
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=%[4]d
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
broker.heartbeat.interval.ms=1000
broker.session.timeout.ms=6000
log.initial.task.delay.ms=0
log.retention.check.interval.ms=500
log.cleaner.dedupe.buffer.size=4000000
`

const securedSettings = `ssl.keystore.type=PEM
ssl.keystore.location=%s
sasl.enabled.mechanisms=SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
`

func (c *Cluster) start(t testing.TB, moreSettings string) {
	java := testrig.Program(t, "java")
	var controllers, voters []string
	for id := range c.dirs {
		c.Brokers, controllers = append(c.Brokers, testrig.FreeAddress(t)), append(controllers, testrig.FreeAddress(t))
		voters = append(voters, fmt.Sprint(id, "@", controllers[id]))
	}
	var formatting errgroup.Group
	for id, dir := range c.dirs {
		listeners := fmt.Sprintf("PLAINTEXT://%s,CONTROLLER://%s", c.Brokers[id], controllers[id])
		args := javaArgs("kafka.tools.StorageTool", "format", "--config", "server.properties", "--cluster-id", "dGFpbnQtb2JzZXJ2ZXItMQ")
		if c.Secured != nil {
			listeners += ",SASL_SSL://" + c.Secured[id]
			for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
				args = append(args, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, User, Password))
			}
		}
		text := fmt.Sprintf(settings, id, listeners, strings.Join(voters, ","), len(c.dirs)) + moreSettings
		testrig.Check(t, os.WriteFile(filepath.Join(dir, "server.properties"), []byte(text), 0o600))
		formatting.Go(func() error {
			format := exec.CommandContext(t.Context(), java, args...)
			format.Dir = dir
			if out, err := format.CombinedOutput(); err != nil {
				return fmt.Errorf("format Kafka's folder: %w\n%s", err, out)
			}
			return nil
		})
	}
	testrig.Check(t, formatting.Wait())
	for id := range c.dirs {
		c.daemons = append(c.daemons, c.launch(t, id))
	}
	c.awaitBrokers(t)
}

func javaArgs(args ...string) []string {
	return slices.Concat([]string{
		"-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Djava.io.tmpdir=.",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", filepath.Join(libraries, "*"),
	}, args)
}

func (c *Cluster) launch(t testing.TB, id int) *testrig.Daemon {
	daemon, err := testrig.StartDaemon(c.dirs[id], nil, append([]string{"java"}, javaArgs("kafka.Kafka", "server.properties")...)...)
	testrig.Check(t, err)
	return daemon
}

// awaitBrokers waits until every broker knows of all.
func (c *Cluster) awaitBrokers(t testing.TB) {
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...))
	testrig.Check(t, err)
	defer client.Close()
	for id, broker := range client.SeedBrokers() {
		testrig.Eventually(t, func() error {
			if output := c.daemons[id].Output(); strings.Contains(output, "Exiting Kafka") {
				t.Fatal(output)
			}
			metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), broker)
			if err == nil && len(metadata.Brokers) < len(c.Brokers) {
				err = fmt.Errorf("broker %d knows %d brokers", id, len(metadata.Brokers))
			}
			return err
		})
	}
}

// Stop sends a broker a signal, TERM or KILL, and waits for it to end.
func (c *Cluster) Stop(id int, signal string) { c.daemons[id].Stop(signal) }

// Restart starts a broker that was stopped, and waits for it to serve.
func (c *Cluster) Restart(t testing.TB, id int) {
	t.Helper()
	c.daemons[id] = c.launch(t, id)
	c.awaitBrokers(t)
}

// keystore writes a key pair as Kafka reads it: one file, with the key in PKCS #8.
func keystore(t testing.TB, pair *testrig.KeyPair) string {
	certificate, err := tls.LoadX509KeyPair(pair.CertFile, pair.KeyFile)
	testrig.Check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	testrig.Check(t, err)
	return testrig.WriteFile(t, "keystore.pem", string(slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}))))
}
