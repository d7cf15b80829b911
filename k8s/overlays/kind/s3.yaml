apiVersion: apps/v1
kind: StatefulSet
metadata: {name: s3}
spec:
  serviceName: s3
  selector: {matchLabels: {app: s3}}
  template:
    metadata:
      labels: {app: s3}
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
        - name: s3
          image: berth-s3:0.1.0
          args: [run-s3]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          readinessProbe: {exec: {command: [run-s3, --probe]}, timeoutSeconds: 20, periodSeconds: 5}
          volumeMounts:
            - {name: settings, mountPath: /settings}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: settings, secret: {secretName: s3}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 20Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: s3}
spec:
  selector: {app: s3}
  ports: [{name: s3, port: 8333}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: objects-in}
spec:
  podSelector: {matchLabels: {app: s3}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {matchLabels: {app: node}}
      ports: [{port: 8333}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: objects-out}
spec:
  podSelector: {matchLabels: {app: node}}
  policyTypes: [Egress]
  egress:
    - to: [{podSelector: {matchLabels: {app: s3}}}]
      ports: [{port: 8333}]
