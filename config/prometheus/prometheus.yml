# The host names are those of docker-compose.yml. The alerts expect job names that start with
# "foretree", and the monitor's to be "foretree-monitor".
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: foretree
    static_configs:
      - targets: ["foretree:9464"]

  - job_name: foretree-monitor
    static_configs:
      - targets: ["monitor:9465"]

  # Found by name, so that nothing is reported down while the split profile is off.
  - job_name: foretree-split
    dns_sd_configs:
      - { names: [split], type: A, port: 9464 }
