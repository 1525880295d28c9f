apiVersion: 1
providers:
  - name: foretree
    type: file
    options: { path: /etc/grafana/dashboards }
