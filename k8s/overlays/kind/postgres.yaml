apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgres}
spec:
  serviceName: postgres
  selector: {matchLabels: {app: postgres}}
  template:
    metadata:
      labels: {app: postgres}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 60704
        runAsGroup: 60704
        fsGroup: 60704
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgres
          image: berth:0.1.0
          args: [run-postgres]
          # Send SIGINT, because on SIGTERM PostgreSQL waits for every client to disconnect.
          lifecycle: {preStop: {exec: {command: [sh, -c, 'kill -INT $(head -1 /data/cluster/postmaster.pid)']}}}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          readinessProbe: {exec: {command: [pg_isready, --host, /tmp, --username, berth]}, timeoutSeconds: 20, periodSeconds: 5}
          volumeMounts:
            - {name: settings, mountPath: /settings}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: settings, secret: {secretName: postgres}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 4Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: postgres}
spec:
  selector: {app: postgres}
  ports: [{name: postgres, port: 5432}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: database-in}
spec:
  podSelector: {matchLabels: {app: postgres}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {matchExpressions: [{key: app, operator: In, values: [api, scheduler]}]}
      ports: [{port: 5432}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: database-out}
spec:
  podSelector: {matchExpressions: [{key: app, operator: In, values: [api, scheduler]}]}
  policyTypes: [Egress]
  egress:
    - to: [{podSelector: {matchLabels: {app: postgres}}}]
      ports: [{port: 5432}]
