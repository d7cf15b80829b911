# VMs end with the keeper, so on SIGTERM it first has their sandboxes suspended and moved.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: keeper}
spec:
  selector: {matchLabels: {app: keeper}}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
  # In a rollout, this lets one node accept sandboxes again before the next one is drained.
  minReadySeconds: 20
  template:
    metadata:
      labels: {app: keeper}
    spec:
      nodeSelector: {berth/node: "true"}
      tolerations: [{key: berth/node, operator: Exists}]
      priorityClassName: berth-keeper
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 330 # more than --stop-timeout
      initContainers:
        - name: await-prepare
          image: berth:0.1.0
          args: [sh, -c, "until [ -e /var/lib/berth/boot-image ]; do sleep 1; done"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - &state {name: state, mountPath: /var/lib/berth, mountPropagation: HostToContainer}
      containers:
        - name: keeper
          image: berth:0.1.0
          args: [berth-keeper]
          # These do not cover the VMs, which are in cgroups outside the pod's.
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext: {privileged: true} # Kubernetes has no other way to pass /dev/kvm
          # There is no liveness probe, because a restart would end every VM on the node.
          readinessProbe: {exec: {command: [berth-keeper, --probe]}, timeoutSeconds: 10}
          volumeMounts:
            - *state
            - {name: cache, mountPath: /var/cache/berth}
            - {name: cgroups, mountPath: /sys/fs/cgroup}
            # The keeper resizes the store, whose loop device may appear after it has started.
            - {name: devices, mountPath: /dev}
      volumes:
        - {name: state, hostPath: {path: /var/lib/berth, type: DirectoryOrCreate}}
        - {name: cache, hostPath: {path: /var/cache/berth, type: DirectoryOrCreate}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup}}
        - {name: devices, hostPath: {path: /dev}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: berth-keeper}
value: 1000000
description: Evicted after other pods, but at a shutdown stopped before the critical ones.
