# Valid as it stands. deploy/services runs a copy with its own ports.
route:
  receiver: webhook
  # One leak trips several kinds of alert in several cohorts; its owner needs one page.
  group_by: [run]
  group_wait: 5s
  group_interval: 1m
  repeat_interval: 12h

receivers:
  - name: webhook
    webhook_configs:
      - url: http://127.0.0.1:9096/
        send_resolved: true
