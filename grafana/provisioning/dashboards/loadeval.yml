apiVersion: 1
providers:
  - name: loadeval
    type: file
    folder: loadeval
    options:
      path: /etc/grafana/dashboards
