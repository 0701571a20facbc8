package ingest_test

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"taintobserver/ingest"
)

func TestEveryEnvelopeTellsTheSameStory(t *testing.T) {
	unnamed := []string{"native", "event-list", "container-log", "kubectl-logs", "eks-filter", "eks-s3", "eks-insights-console", "openshift-node", "fluent-bit", "elastic-agent", "custom-key"}
	for _, name := range fixtureNames(t) {
		t.Run(name, func(t *testing.T) {
			data, cluster := fixture(t, name), "prod"
			if slices.ContainsFunc(unnamed, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
				cluster = "from-flag"
			}
			streamed := readWith(t, data, ingest.Options{FallbackCluster: "from-flag"})
			streamed.want(t, 3, 0, story...)
			if !slices.Equal(streamed.clusters, []string{cluster}) || !streamed.counts.Last.Equal(at(3.2)) {
				t.Errorf("got the clusters %v until %v, want %s", streamed.clusters, streamed.counts.Last, cluster)
			}

			batch, err := ingest.Decode(data, "log", ingest.Options{Cluster: "from-token"})
			clear(data) // no fact may point into the message
			var collector ingest.Collector
			_ = collector.Accept(t.Context(), batch)
			decoded := collected(&collector, err)
			decoded.want(t, 3, 0, story...)
			if !slices.Equal(decoded.clusters, []string{"from-token"}) {
				t.Errorf("got the clusters %v, want the token's", decoded.clusters)
			}
		})
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	replace := func(old, with string) func([]byte) []byte {
		return func(b []byte) []byte { return bytes.ReplaceAll(b, []byte(old), []byte(with)) }
	}
	prefix := func(text string) func([]byte) []byte {
		return func(b []byte) []byte { return append([]byte(text), b...) }
	}
	encode := func(e encoding.Encoding) func([]byte) []byte {
		return func(b []byte) []byte { b, _ = e.NewEncoder().Bytes(replace("\n", "\r\n")(b)); return b }
	}
	z, _ := zstd.NewWriter(nil)
	ways := map[string]func([]byte) []byte{
		"CRLF":             replace("\n", "\r\n"),
		"CR":               replace("\n", "\r"),
		"blank lines":      replace("\n", "\n\n  \n"),
		"no last newline":  bytes.TrimSpace,
		"no-break spaces":  replace("must be unique", "must\u00a0be\u00a0unique"),
		"BOM":              prefix("\ufeff"),
		"Markdown":         func(b []byte) []byte { return slices.Concat([]byte("```\n"), b, []byte("```\n")) },
		"title":            prefix("Audit log of prod, 1 March\n\n"),
		"UTF-16LE":         encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16BE":         encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
		"UTF-16LE, no BOM": encode(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)),
		"UTF-32":           encode(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)),
		"gzip":             gzipped,
		"zstd":             func(b []byte) []byte { return z.EncodeAll(b, nil) },
		"gzip of UTF-16":   func(b []byte) []byte { return gzipped(encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM))(b)) },
	}
	for _, name := range fixtureNames(t) {
		for way, save := range ways {
			if !strings.HasSuffix(name, ".gz") {
				t.Run(name+"/"+way, func(t *testing.T) { read(t, save(fixture(t, name))).want(t, 3, 0, story...) })
			}
		}
	}
}

func TestCSVDialects(t *testing.T) {
	table := string(fixture(t, "aks-table-portal.csv"))
	events := strings.Split(strings.TrimSpace(string(fixture(t, "native.jsonl"))), "\n")
	for name, dialect := range map[string]struct{ heading, separator string }{
		"semicolons":   {"@timestamp;@message\n", ";"},
		"tabs":         {"@timestamp\t@message\n", "\t"},
		"Excel's hint": {"sep=;\n@timestamp;@message\n", ";"},
		"upper case":   {"\"@TIMESTAMP\", \"@MESSAGE\"\n", ", "},
	} {
		t.Run(name, func(t *testing.T) {
			text := dialect.heading
			for _, event := range events {
				text += "2026-03-01" + dialect.separator + `"` + strings.ReplaceAll(event, `"`, `""`) + "\"\n" + dialect.separator + "\n"
			}
			read(t, []byte(text)).want(t, 3, 0, story...)
		})
	}
	t.Run("two files joined", func(t *testing.T) { read(t, []byte("\ufeff"+table+"\ufeff"+table)).want(t, 6, 0, story...) })
}

func TestRespelledHeadingsKeepTheCluster(t *testing.T) {
	for name, headings := range map[string][]string{
		"aks-azure-diagnostics.csv": {"TIMEGENERATED [UTC],RESOURCEID,CATEGORY,LOG_S", "Time Generated [Utc],Resource Id,Category,Log S"},
		"aks-table-portal.csv": {"Audit Id,Level,Stage,Request Uri,Verb,User,Source Ips,User Agent,Object Ref,Response Status," +
			"Request Object,Response Object,Annotations,Request Received Time [Utc],stage_received_time,Resource Id"},
	} {
		_, rows, _ := strings.Cut(string(fixture(t, name)), "\n")
		for _, heading := range headings {
			for _, end := range []string{"\n", "\r"} {
				got := read(t, []byte(heading+end+rows))
				if got.want(t, 3, 0, story...); !slices.Equal(got.clusters, []string{"prod"}) {
					t.Errorf("%q gave the clusters %v, want prod", heading+end, got.clusters)
				}
			}
		}
	}
}

func TestClustersDoNotMix(t *testing.T) {
	prod := fixture(t, "aks-storage.jsonl")
	r := read(t, append(bytes.ReplaceAll(prod, []byte("/PROD"), []byte("/TEST")), prod...))
	r.want(t, 6, 0, story[0], story[0], story[1], story[1])
	if !slices.Equal(r.clusters, []string{"prod", "test"}) {
		t.Errorf("got the clusters %v", r.clusters)
	}
}

func TestALossBetweenTwoClustersIsAGapInBoth(t *testing.T) {
	prod := string(fixture(t, "aks-storage.jsonl"))
	r := read(t, []byte(prod+prod[:40]+"\n"+strings.ReplaceAll(prod, "/PROD", "/TEST")))
	r.want(t, 6, 1, story[0], story[0], story[1], story[1], "gap 01.2 to 03.2", "gap 01.2 to 03.2")
}

func TestThinnedBodiesAreNotBelieved(t *testing.T) {
	const unknownRequest = "01.2 a1 operator manager/v1 10.0.0.7 n1 patch 200"
	for _, c := range []struct{ name, file, old, with, want string }{
		{"Elastic Agent drops the guard", "elastic-agent.jsonl", `"metadata":{"resourceVersion":"7"},`, "", " got rv 8 [example.com/busy:NoSchedule]"},
		{"GKE keeps only the type", "gke-entries-list.json", `,"metadata":{"resourceVersion":"7"},"spec":{"taints":[{"key":"example.com/busy","effect":"NoSchedule"}]}`, "", " got rv 8 [example.com/busy:NoSchedule]"},
		{"GKE splits the entry", "gke-entries-list.json", `"insertId":"ia1"`, `"insertId":"ia1.0","split":{"uid":"ia1","totalSplits":2}`, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			read(t, bytes.Replace(fixture(t, c.file), []byte(c.old), []byte(c.with), 1)).want(t, 3, 0, unknownRequest+c.want, story[1])
		})
	}
}
func TestGKEMayPrintWholeNumbersWithAPoint(t *testing.T) {
	data := fixture(t, "gke-gcloud.json")
	for _, spelling := range []string{`"code": $1.0`, `"code": "$1"`} {
		read(t, regexp.MustCompile(`"code": (\d)\b`).ReplaceAll(data, []byte(spelling))).want(t, 3, 0, story...)
	}
	batch, err := ingest.Decode([]byte(`{"timestamp":"2026-03-01T10:00:00Z","protoPayload":{"methodName":"io.k8s.apps.v1.deployments.update",`+
		`"resourceName":"apps/v1/namespaces/a/deployments/d","response":{"spec":{"replicas":0.0,"template":{"spec":{}}}}}}`), "log", ingest.Options{})
	if err != nil || len(batch.Facts) != 1 || !batch.Facts[0].Workload.ScaledToZero {
		t.Errorf("got %v, %v", batch.Facts, err)
	}
}
