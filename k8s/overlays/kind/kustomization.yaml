# For Kind, with a database and an S3 server inside the cluster.
# docs/guides/deploying.md says how to make cluster/.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: berth
resources: [../../base, postgres.yaml, s3.yaml]
secretGenerator:
  - {name: api, envs: [cluster/api.env]}
  - {name: builder, envs: [cluster/builder.env]}
  - {name: pool, envs: [cluster/pool.env]}
  - {name: scheduler, envs: [cluster/scheduler.env]}
  - {name: tap, envs: [cluster/tap.env]}
  - {name: invite, files: [cluster/secrets/invite.env]}
  - {name: nats, files: [cluster/nats/server.conf, cluster/nats/server.crt, cluster/nats/server.key]}
  - {name: postgres, files: [cluster/postgres/password, cluster/postgres/server.crt, cluster/postgres/server.key]}
  - {name: s3, files: [cluster/s3/secret-key]}
