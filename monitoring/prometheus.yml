global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: hexhail
    # Compose gives each service's name one address per replica.
    dns_sd_configs:
      - names: [gate, matcher, dispatcher, api, webhooks]
        type: A
        port: 9400
        refresh_interval: 15s
