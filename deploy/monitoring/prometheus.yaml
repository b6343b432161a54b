global:
  scrape_interval: 15s
rule_files: [alarms.yaml]
scrape_configs:
  - job_name: rochelobe
    dns_sd_configs:
      - {names: [worker], type: A, port: 9464}
