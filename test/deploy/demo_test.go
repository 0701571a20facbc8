package deploy

import (
	"testing"

	"taintobserver/test/testrig"
	"taintobserver/test/testrig/serverig"
)

func TestDemoLoadsAServerButNeverARealCluster(t *testing.T) {
	const tied = "tied-" + token
	binary := testrig.Observer(t)
	server := serverig.Start(t, binary, "--data", t.TempDir(), "--settle=1s",
		"--token-file", testrig.WriteFile(t, "tokens", token+" send,read\n"+tied+" send,read cluster=prod"))
	server.Token = token
	demo := func(token string, args ...string) error {
		_, err := output(t, t.TempDir(), []string{"OBSERVER_TOKEN=" + token}, binary, append([]string{"demo", "--server", server.URL}, args...)...)
		return err
	}
	wantFailure(t, demo(tied), "prod")
	wantFailure(t, demo(token, t.TempDir()), "holds no *.jsonl.gz")
	wantFailure(t, demo(token, testrig.WriteFile(t, "notes.txt", "these are no audit events")), "no native audit log")

	testrig.Check(t, demo(token))
	server.WaitJudged()
	if found := server.Findings(""); len(found.Findings) == 0 || len(found.Coverage.Clusters) != 1 || found.Findings[0].Cluster != "demo" {
		t.Errorf("want findings in the cluster demo alone, got %d in %v", len(found.Findings), found.Coverage.Clusters)
	}
}
