# A node's services other than the keeper. They can be replaced while its VMs keep running.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: node}
spec:
  selector: {matchLabels: {app: node}}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
  template:
    metadata:
      labels: {app: node}
    spec:
      nodeSelector: {berth/node: "true"}
      tolerations: [{key: berth/node, operator: Exists}]
      # A host that shuts down stops critical pods last, so these can suspend the keeper's VMs.
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: invite
          image: berth:0.1.0
          args: [invite-node, $(HOST), /invite/invite.env, /settings]
          env:
            - {name: HOST, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts:
            - {name: invite, mountPath: /invite}
            - {name: settings, mountPath: /settings}
        - name: prepare
          image: berth:0.1.0
          args: [berth, cluster, prepare]
          envFrom: &settings [{configMapRef: {name: settings}}]
          securityContext: {privileged: true} # otherwise its mount would not reach the host
          volumeMounts:
            - {name: state, mountPath: /var/lib/berth, mountPropagation: Bidirectional}
            - &cache {name: cache, mountPath: /var/cache/berth}
            - {name: devices, mountPath: /dev}
      containers:
        - name: node
          image: berth:0.1.0
          args: [berth-node, --settings=/settings/node.env, "--data-address=:7071", "--health-address=0.0.0.0:7081"]
          envFrom: *settings
          resources: &small
            requests: {cpu: 100m, memory: 128Mi}
          securityContext: &unprivileged
            runAsUser: 60701
            runAsGroup: 60701
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          livenessProbe: {httpGet: {path: /healthz, port: 7081}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: 7081}, timeoutSeconds: 5, periodSeconds: 5}
          volumeMounts: &mounts
            - &state {name: state, mountPath: /var/lib/berth, mountPropagation: HostToContainer}
            - *cache
            - {name: settings, mountPath: /settings, readOnly: true}
        - name: snapshots
          image: berth:0.1.0
          args: [berth-snapshots, --settings=/settings/snapshots.env, "--files-address=:7072", "--health-address=0.0.0.0:7082"]
          envFrom: *settings
          resources: *small
          securityContext: *unprivileged
          livenessProbe: {httpGet: {path: /healthz, port: 7082}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: 7082}, timeoutSeconds: 5, periodSeconds: 5}
          volumeMounts: *mounts
        - name: gateway
          image: berth:0.1.0
          args: [berth-gateway, --settings=/settings/gateway.env, "--health-address=0.0.0.0:7083"]
          envFrom: *settings
          resources: *small
          securityContext:
            runAsUser: 60702
            runAsGroup: 60702
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          livenessProbe: {httpGet: {path: /healthz, port: 7083}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: 7083}, timeoutSeconds: 5, periodSeconds: 5}
          volumeMounts: *mounts
        # The default template is made here, because in `prepare` it could delay the node service
        # until the lease had expired.
        - name: maker
          image: berth:0.1.0
          args: [run-maker]
          envFrom: *settings
          securityContext:
            appArmorProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              add: [CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, MKNOD, SETFCAP, SETGID, SETUID, SYS_ADMIN, SYS_CHROOT]
          readinessProbe: {exec: {command: [test, -p, /var/lib/berth/run/maker/wishes]}, timeoutSeconds: 10}
          volumeMounts: [*state, *cache]
      volumes:
        - {name: state, hostPath: {path: /var/lib/berth, type: DirectoryOrCreate}}
        - {name: cache, hostPath: {path: /var/cache/berth, type: DirectoryOrCreate}}
        - {name: devices, hostPath: {path: /dev}}
        - {name: invite, secret: {secretName: invite}}
        - {name: settings, emptyDir: {medium: Memory}}
