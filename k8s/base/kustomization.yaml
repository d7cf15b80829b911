# The resources that every cluster has. An overlay adds the secrets, a database and object storage.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: berth
resources:
  - namespace.yaml
  - nats.yaml
  - control-plane.yaml
  - availability.yaml
  - node.yaml
  - keeper.yaml
  - prefetch.yaml
  - network-policies.yaml
  - ../monitoring
patches:
  - {path: service-patch.yaml, target: {kind: Deployment}}
configMapGenerator:
  # Settings for every service except the keeper. Restarting it for a change would move its VMs.
  - name: settings
    literals:
      # For a trial on hosts without KVM, `any` allows emulation.
      - BERTH_ACCELERATOR=auto
