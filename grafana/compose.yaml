# `docker compose up`, then open http://127.0.0.1:3000.
#
# The tester serves its metrics on loopback, which a bridged container cannot reach. So both
# services share the host's network, and listen on loopback themselves. In Docker Desktop (4.34 or
# later), first turn on Settings > Resources > Network > Enable host networking.
name: loadeval

services:
  prometheus:
    image: prom/prometheus:v3.5.0
    network_mode: host
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --web.listen-address=127.0.0.1:9090
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro,z
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro,z
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    network_mode: host
    restart: unless-stopped
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_SERVER_HTTP_PORT: "3000"
      # Anyone on this machine may look. There is no account, and so no default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/load.json
    volumes:
      - ./provisioning/datasources:/etc/grafana/provisioning/datasources:ro,z
      - ./provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro,z
      - ./dashboards:/etc/grafana/dashboards:ro,z

volumes:
  prometheus:
