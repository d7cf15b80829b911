# Alert rules and a dashboard for berth-tap's metrics. The Compose set-up uses the same two files.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
generatorOptions:
  disableNameSuffixHash: true
configMapGenerator:
  - name: berth-alerts
    files: [alerts.yaml]
  - name: berth-dashboard
    files: [dashboard.json]
    options:
      labels: {grafana_dashboard: "1"} # for Grafana's sidecar
