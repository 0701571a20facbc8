# Shows alerts and sends them nowhere. deploy/prometheus/alertmanager.yaml has routes for real use.
route:
  receiver: nobody
  group_by: [alertname, culprit]
  # Under the observer's --min-alert-time, so that a short alert is still sent.
  group_interval: 1m

receivers:
  - name: nobody
