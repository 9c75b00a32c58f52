global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [127.0.0.1:9093]

scrape_configs:
  # WhiteboxDown looks for this job name. For a fleet, list one target for each training server.
  - job_name: whitebox
    static_configs:
      - targets: [127.0.0.1:19732]
