# A reference cluster. You must create the bucket, and an RDS instance in this VPC, yourself.
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: berth, region: us-east-1, version: "1.34"}
vpc: {cidr: 192.168.0.0/16}
iam:
  withOIDC: true
  serviceAccounts:
    - metadata: {name: snapshots, namespace: berth}
      roleName: berth-snapshots
      roleOnly: true
      attachPolicy:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: ["s3:ListBucket"], Resource: "arn:aws:s3:::my-bucket"}
          - Effect: Allow
            Action: ["s3:GetObject", "s3:PutObject", "s3:DeleteObject"]
            Resource: "arn:aws:s3:::my-bucket/berth/*"
addons:
  - {name: vpc-cni, configurationValues: '{"enableNetworkPolicy": "true"}'}
  - {name: aws-ebs-csi-driver, wellKnownPolicies: {ebsCSIController: true}}
  - {name: metrics-server}
managedNodeGroups:
  - {name: control, instanceType: m6i.large, desiredCapacity: 3, privateNetworking: true}
  # Bare metal instances have KVM. Use one instance type, because a snapshot's memory can be
  # restored only on the same CPU model.
  - name: sandboxes
    instanceType: m6i.metal
    amiFamily: Ubuntu2404 # because its kernel has btrfs
    desiredCapacity: 2
    volumeSize: 1000
    privateNetworking: true
    disableIMDSv1: true
    labels: {berth/node: "true"}
    taints: [{key: berth/node, effect: NoSchedule}]
    # These make a shutdown wait until the keeper has had its sandboxes suspended.
    preBootstrapCommands:
      - >-
        f=/etc/kubernetes/kubelet/kubelet-config.json &&
        jq '.shutdownGracePeriod = "6m" | .shutdownGracePeriodCriticalPods = "30s"' $f > $f.new &&
        mv $f.new $f
      # Ubuntu's unattended-upgrades caps the wait at 30 s, in a file that sorts after the kubelet's
      # own (kubernetes/kubernetes#102818). The file that sorts last wins.
      - >-
        mkdir -p /etc/systemd/logind.conf.d &&
        printf '[Login]\nInhibitDelayMaxSec=360\n' > /etc/systemd/logind.conf.d/zz-berth.conf
      - systemctl kill --signal=HUP --kill-whom=main systemd-logind || true
