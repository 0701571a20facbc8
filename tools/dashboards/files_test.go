package main

import (
	"bytes"
	"encoding/xml"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	store "taintobserver/store/clickhouse"
	"taintobserver/test/testrig"
)

func TestFilesAreCurrent(t *testing.T) {
	files, err := render()
	testrig.Check(t, err)
	for name, want := range files {
		if !bytes.Equal(readFile(t, name), want) {
			t.Errorf("dashboards/%s is out of date: run go generate ./tools/dashboards", name)
		}
	}
}

func TestLinksLeadToTheNodeDashboard(t *testing.T) {
	target := load(t, "node")
	if !strings.HasPrefix(nodeURL, "/d/"+target.UID+"?") || !bytes.Contains(readFile(t, "fleet.json"), []byte("/d/"+target.UID+"?")) {
		t.Errorf("the fleet dashboard does not link to %s", target.UID)
	}
	for _, match := range regexp.MustCompile(`var-(\w+)=`).FindAllStringSubmatch(nodeURL, -1) {
		if _, ok := target.queries()["$"+match[1]]; !ok {
			t.Errorf("the node dashboard has no variable %s", match[1])
		}
	}
}

func TestProvisioningFitsTheDashboardsAndTheUser(t *testing.T) {
	var provisioned struct {
		Datasources []struct {
			UID, Type      string
			JSONData       struct{ DefaultDatabase, Username string }
			SecureJSONData struct{ Password string }
		}
	}
	testrig.Check(t, yaml.Unmarshal(readFile(t, "provisioning", "datasources", "taint-observer.yaml"), &provisioned))
	var server struct {
		User struct {
			Password struct {
				Variable string `xml:"from_env,attr"`
			} `xml:"password"`
			Profile string   `xml:"profile"`
			Grants  []string `xml:"grants>query"`
		} `xml:"users>grafana"`
		ReadOnly int `xml:"profiles>taint_observer_reader>readonly"`
	}
	testrig.Check(t, xml.Unmarshal(readFile(t, "clickhouse", "grafana-user.xml"), &server))
	if server.ReadOnly != 2 || server.User.Profile != "taint_observer_reader" || !slices.Equal(server.User.Grants, []string{"GRANT SELECT ON " + store.DefaultDatabase + ".*"}) {
		t.Errorf("the user may do more or less than read the database: %+v", server)
	}

	uses := map[string]string{clickhousePlugin: "fleet.json", "prometheus": "health.json"}
	for _, source := range provisioned.Datasources {
		if !bytes.Contains(readFile(t, uses[source.Type]), []byte(`"value": "`+source.UID+`"`)) {
			t.Errorf("%s does not start with the data source %s", uses[source.Type], source.UID)
		}
		delete(uses, source.Type)
		if source.Type == clickhousePlugin && (source.JSONData.Username != "grafana" || source.JSONData.DefaultDatabase != store.DefaultDatabase ||
			source.SecureJSONData.Password != "$"+server.User.Password.Variable) {
			t.Errorf("the data source does not log in as the read-only user: %+v", source)
		}
	}
	if len(uses) > 0 {
		t.Errorf("no data source is provisioned for %v", uses)
	}
}
