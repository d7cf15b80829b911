# These pods do nothing but make every node pull an image. Give them a new image before an upgrade.
# Otherwise the pull happens while the node's services are down and its lease is running out.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: prefetch}
spec:
  selector: {matchLabels: {app: prefetch}}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 100%}
  template:
    metadata:
      labels: {app: prefetch}
    spec:
      nodeSelector: {berth/node: "true"}
      tolerations: [{key: berth/node, operator: Exists}]
      automountServiceAccountToken: false
      containers:
        - name: prefetch
          image: berth:0.1.0
          args: [sleep, infinity]
          securityContext:
            runAsUser: 65534
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
