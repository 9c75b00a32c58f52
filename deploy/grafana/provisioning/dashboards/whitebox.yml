apiVersion: 1
providers:
  - name: whitebox
    type: file
    options:
      path: /etc/grafana/dashboards/whitebox
