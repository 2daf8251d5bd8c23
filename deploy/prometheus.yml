global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: minh
    authorization:
      credentials_file: /run/secrets/minh_api_token
    static_configs:
      - targets: ["minh:8080"]
