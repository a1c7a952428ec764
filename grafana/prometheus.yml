global:
  scrape_interval: 5s
  evaluation_interval: 5s   # any longer, and an outage could take over a minute to alert

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: loadeval
    static_configs:
      - targets: ["127.0.0.1:9464"]   # add one for each tester that has its own --metrics-port
