# Valid as it stands. deploy/services runs a copy with its own ports and paths.
global:
  # Short, so that tests and demos see a change at once. 15s is ample in production.
  scrape_interval: 1s
  evaluation_interval: 1s

rule_files:
  - "*.rules.yml"

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  - job_name: privdrift
    honor_labels: true
    static_configs:
      - targets: ["127.0.0.1:9464"]
    # One file for each further monitor: [{"targets": ["HOST:PORT"], "labels": {"run": "NAME"}}]
    file_sd_configs:
      - files: ["targets/*.json"]
        refresh_interval: 5s
