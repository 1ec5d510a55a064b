apiVersion: 1
providers:
  - name: hexhail
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
