global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # One target for each gateway: its admin port answers for all of its workers.
  - job_name: colonygate
    static_configs:
      - targets: ["gateway:9090"]
