apiVersion: 1
providers:
  - {name: Rochelobe, type: file, options: {path: /etc/grafana/dashboards}}
