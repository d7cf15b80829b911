# For EKS, with RDS as the database and a service account's role for S3.
# docs/guides/deploying.md says how to make cluster/.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: berth
resources: [../../base, aws.yaml]
images:
  - {name: berth, newName: registry.example.com/berth, newTag: 0.1.0}
configMapGenerator:
  - name: settings
    behavior: merge
    literals:
      - BERTH_ACCELERATOR=kvm
      - BERTH_STORE_SIZE=800G
patches:
  - patch: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: node}
      spec:
        template:
          metadata:
            # Only the snapshot service is given the role.
            annotations: {eks.amazonaws.com/skip-containers: "invite,prepare,node,gateway,maker"}
          spec: {serviceAccountName: snapshots}
  - target: {kind: StatefulSet, name: nats}
    patch: |
      - {op: add, path: /spec/volumeClaimTemplates/0/spec/storageClassName, value: berth}
secretGenerator:
  - {name: api, envs: [cluster/api.env]}
  - {name: builder, envs: [cluster/builder.env]}
  - {name: pool, envs: [cluster/pool.env]}
  - {name: scheduler, envs: [cluster/scheduler.env]}
  - {name: tap, envs: [cluster/tap.env]}
  - {name: invite, files: [cluster/secrets/invite.env]}
  - {name: nats, files: [cluster/nats/server.conf, cluster/nats/server.crt, cluster/nats/server.key]}
