apiVersion: 1
providers:
  - name: colonygate
    type: file
    options:
      path: /etc/grafana/dashboards
