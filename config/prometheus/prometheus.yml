# A whole configuration for Prometheus, or the two entries to add to yours.
# The dashboard and the alerts expect the job's name to be mailweir.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: mailweir
    scrape_interval: 15s
    static_configs:
      # One for each node. For a Prometheus on another host, set `metrics` under [listen].
      - targets: ["127.0.0.1:11380"]
