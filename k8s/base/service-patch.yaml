# The fields that the Deployments of control-plane.yaml have in common.
apiVersion: apps/v1
kind: Deployment
metadata: {name: each}
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 60703
        runAsGroup: 60703
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {}
          matchLabelKeys: [app, pod-template-hash]
      containers:
        - name: service
          image: berth:0.1.0
          env:
            - {name: BERTH_HEALTH_ADDRESS, value: "0.0.0.0:7079"}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          livenessProbe: {httpGet: {path: /healthz, port: 7079}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: 7079}, timeoutSeconds: 5, periodSeconds: 5}
