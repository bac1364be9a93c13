# Copy this to /etc/grafana/provisioning/dashboards/mailweir.yml, and restart Grafana.
apiVersion: 1
providers:
  - name: mailweir
    type: file
    options:
      # The folder that holds dashboard.json.
      path: /usr/share/mailweir/grafana
