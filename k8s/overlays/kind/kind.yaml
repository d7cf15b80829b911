apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
name: berth
nodes:
  - role: control-plane
  # A store needs loop devices that appear after its node has started.
  - role: worker
    labels: {berth/node: "true"}
    extraMounts: [{hostPath: /dev, containerPath: /dev}]
