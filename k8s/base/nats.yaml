# A single NATS server. Its volume holds only the event history.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: nats}
spec:
  serviceName: nats
  selector: {matchLabels: {app: nats}}
  template:
    metadata:
      labels: {app: nats}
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
        - name: nats
          image: berth:0.1.0
          args: [nats-server, --config, server.conf, --store_dir, /data, --http_port, "8222"]
          workingDir: /settings
          # Loading the history takes a while.
          startupProbe: {httpGet: &health {path: /healthz, port: 8222}, timeoutSeconds: 20, periodSeconds: 5, failureThreshold: 360}
          # On a full volume, JetStream either turns itself off, which fails the request for /healthz,
          # or deadlocks, which hangs the request for /jsz.
          livenessProbe:
            exec:
              command: [curl, -fsS, --fail-early, -m15, "http://127.0.0.1:8222/healthz", "http://127.0.0.1:8222/jsz?accounts=true&streams=true"]
            timeoutSeconds: 40
            periodSeconds: 30
            failureThreshold: 10
          resources:
            requests: {cpu: 100m, memory: 512Mi} # for its index of the history
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          readinessProbe: {httpGet: *health, timeoutSeconds: 20, periodSeconds: 5}
          volumeMounts:
            - {name: settings, mountPath: /settings}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: settings, secret: {secretName: nats}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 2Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: nats}
spec:
  selector: {app: nats}
  ports: [{name: nats, port: 4222}]
