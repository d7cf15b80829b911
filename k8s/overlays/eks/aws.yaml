apiVersion: v1
kind: ServiceAccount
metadata:
  name: snapshots
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/berth-snapshots
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: berth}
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
parameters: {type: gp3, encrypted: "true"}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: rds}
spec:
  podSelector: {matchExpressions: [{key: app, operator: In, values: [api, scheduler]}]}
  policyTypes: [Egress]
  egress:
    - to: [{ipBlock: {cidr: 192.168.0.0/16}}] # the VPC of eksctl.yaml
      ports: [{port: 5432}]
