global:
  scrape_interval: 5s
  evaluation_interval: 2s   # With a longer one, an outage could take over a minute to alert.

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: loadeval
    static_configs:
      - targets: ["127.0.0.1:9464"]   # add one for each tester that has its own --metrics-port
