apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
name: berth
nodes:
  - role: control-plane
  # The store needs the host's /dev, because loop devices appear after the node has started.
  - role: worker
    labels: {berth/node: "true"}
    extraMounts: [{hostPath: /dev, containerPath: /dev}]
