# An example. Merge the routes into your own configuration, and replace the receivers.
route:
  receiver: tickets
  routes:
    # One buggy controller is one notification, on however many nodes and clusters.
    - matchers: [alertname=~"TaintClobbered|TaintOrphaned|TaintBootstrapDeadlock"]
      receiver: on-call
      group_by: [alertname, culprit]
      group_wait: 30s
      # Keep this under the server's --min-alert-time, or a clobber that is mended at once may end before it is sent.
      group_interval: 1m
      repeat_interval: 12h
    - matchers: [alertname=~"Taint.*|APIServerAuditEventsDropped"]
      receiver: tickets
      group_by: [alertname, culprit]
      group_interval: 10m
      repeat_interval: 24h

inhibit_rules:
  # A missing write can make an innocent one look like a clobber. Scrape each apiserver with the cluster label that the observer uses.
  - source_matchers: [alertname="APIServerAuditEventsDropped"]
    target_matchers: [alertname="TaintClobbered"]
    equal: [cluster]

receivers:
  # An alert that ends says that the node is mended or that its time is up. The writer may still have its bug.
  - name: on-call
    webhook_configs:
      - url: http://127.0.0.1:5001/on-call
        send_resolved: false
    slack_configs:
      - &slack
        api_url: http://127.0.0.1:5001/slack
        channel: "#on-call"
        send_resolved: false
        title: "{{ .GroupLabels.alertname }}{{ with .GroupLabels.culprit }} by {{ . }}{{ end }} ({{ len .Alerts.Firing }} firing)"
        title_link: "{{ .CommonAnnotations.runbook_url }}"
        text: |-
          {{ range $i, $alert := .Alerts.Firing }}{{ if lt $i 10 }}{{ with $alert.Annotations -}}
          {{ .summary | html }}. {{ or .state .description }}
          {{ with .victim }}Victim: {{ . | html }}. {{ end }}{{ with .harmed_pods }}Pods harmed: {{ . }}.{{ end }}
          {{ with .explain }}`{{ . }}`{{ end }} {{ with .page_url }}<{{ . }}|Timeline> {{ end }}<{{ .runbook_url }}|Runbook>
          {{ end }}{{ end }}{{ end }}
  - name: tickets
    webhook_configs:
      - url: http://127.0.0.1:5001/tickets
        send_resolved: false
    slack_configs:
      - <<: *slack
        channel: "#tickets"
