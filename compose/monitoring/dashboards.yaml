apiVersion: 1
providers:
  - {name: berth, type: file, options: {path: /etc/grafana/dashboards}}
