apiVersion: 1
datasources:
  - name: Prometheus
    uid: loadeval-prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    isDefault: true
    jsonData:
      # A long run's counters move every 10 s. Grafana takes rates over four times this or more.
      timeInterval: 10s
