package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"taintobserver/internal/client"
	"taintobserver/internal/clustername"
	"taintobserver/internal/serve/auth"
)

func init() { commands = append(commands, newWebhookConfigCommand) }

// apiserverFlags shorten the batch wait from 30 s, and double the buffer that carries the apiserver over an outage.
// A batch of 5 s holds a leader's lease renewal, so that its loss shows.
const apiserverFlags = `--audit-policy-file=/etc/kubernetes/audit-policy.yaml
--audit-webhook-config-file=/etc/kubernetes/audit-webhook.yaml
--audit-webhook-mode=batch
--audit-webhook-batch-max-wait=5s
--audit-webhook-batch-buffer-size=20000
`

func newWebhookConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "webhook-config --server URL",
		Short: "Print the kubeconfig and flags that point an apiserver at this observer",
		Long: `Webhook-config prints the kubeconfig for --audit-webhook-config-file, with the
apiserver's flags in a comment on top. The CA, token and client certificate are
embedded, so keep the output private. It contacts no server.

--token-file may be the server's own: the first token that may send is taken.`,
		Example: `  observer webhook-config --server https://10.0.0.5:9740 --cluster prod \
    --ca ca.crt --token-file tokens > /etc/kubernetes/audit-webhook.yaml`,
		Args: cobra.NoArgs,
	}
	remote := client.AddFlags(cmd.Flags())
	cluster := cmd.Flags().String("cluster", "", "`name` under which the events are filed")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if remote.Server == "" {
			return errors.New("give --server, the URL at which the apiserver reaches the observer")
		}
		config, err := webhookKubeconfig(remote, *cluster)
		if err != nil {
			return err
		}
		flags := "#   " + strings.ReplaceAll(strings.TrimSpace(apiserverFlags), "\n", "\n#   ")
		_, err = fmt.Fprintf(cmd.OutOrStdout(), `# Save this as /etc/kubernetes/audit-webhook.yaml, and the output of
# 'observer policy' as /etc/kubernetes/audit-policy.yaml. Give each apiserver
# these flags and, if it runs in a pod, mount both files:
%s
%s`, flags, config)
		return err
	}
	return cmd
}

type kubeconfig struct {
	APIVersion     string            `json:"apiVersion"`
	Kind           string            `json:"kind"`
	Clusters       []kubeconfigEntry `json:"clusters"`
	Users          []kubeconfigEntry `json:"users"`
	Contexts       []kubeconfigEntry `json:"contexts"`
	CurrentContext string            `json:"current-context"`
}

type kubeconfigEntry struct {
	Name    string             `json:"name"`
	Cluster *kubeconfigCluster `json:"cluster,omitempty"`
	User    *kubeconfigUser    `json:"user,omitempty"`
	Context map[string]string  `json:"context,omitempty"`
}

type kubeconfigCluster struct {
	Server string `json:"server"`
	CA     []byte `json:"certificate-authority-data,omitempty"`
}

type kubeconfigUser struct {
	Token       string `json:"token,omitempty"`
	Certificate []byte `json:"client-certificate-data,omitempty"`
	Key         []byte `json:"client-key-data,omitempty"`
}

func webhookKubeconfig(remote *client.Options, cluster string) ([]byte, error) {
	base, err := remote.URL()
	if err != nil {
		return nil, err
	}
	target := kubeconfigCluster{Server: strings.TrimSuffix(base.String(), "/audit") + "/audit"}
	if cluster != "" {
		if err := clustername.Check(cluster); err != nil {
			return nil, fmt.Errorf("--cluster: %w", err)
		}
		target.Server += "/" + url.PathEscape(cluster)
	}
	if remote.CAFile != "" {
		if _, err = auth.LoadPool(remote.CAFile); err == nil {
			target.CA, err = os.ReadFile(remote.CAFile)
		}
		if err != nil {
			return nil, fmt.Errorf("--ca: %w", err)
		}
	}
	user, err := webhookUser(remote, cluster)
	if err != nil {
		return nil, err
	}
	if base.Scheme != "https" && (user.Token != "" || user.Key != nil || target.CA != nil) {
		return nil, errors.New("an apiserver sends no credentials over plain HTTP: serve with --tls-cert and --tls-key, and give an https:// URL")
	}
	const name = "taint-observer"
	return yaml.Marshal(kubeconfig{
		APIVersion: "v1", Kind: "Config", CurrentContext: name,
		Clusters: []kubeconfigEntry{{Name: name, Cluster: &target}},
		Users:    []kubeconfigEntry{{Name: name, User: &user}},
		Contexts: []kubeconfigEntry{{Name: name, Context: map[string]string{"cluster": name, "user": name}}},
	})
}

func webhookUser(remote *client.Options, cluster string) (user kubeconfigUser, err error) {
	if user.Token, err = remote.Token(auth.Send, cluster); err != nil || remote.CertFile == "" && remote.KeyFile == "" {
		return user, err
	}
	if user.Certificate, err = os.ReadFile(remote.CertFile); err == nil {
		user.Key, err = os.ReadFile(remote.KeyFile)
	}
	if err == nil {
		_, err = tls.X509KeyPair(user.Certificate, user.Key)
	}
	if err != nil {
		return user, fmt.Errorf("--client-cert and --client-key: %w", err)
	}
	return user, nil
}
