# All traffic is denied, except what this file or an overlay allows.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-dns}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}]
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: bus-in}
spec:
  podSelector: {matchLabels: {app: nats}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {matchExpressions: [{key: app, operator: In, values: [api, builder, node, pool, scheduler, tap]}]}
      ports: [{port: 4222}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: bus-out}
spec:
  podSelector: {matchExpressions: [{key: app, operator: In, values: [api, builder, node, pool, scheduler, tap]}]}
  policyTypes: [Egress]
  egress:
    - to: [{podSelector: {matchLabels: {app: nats}}}]
      ports: [{port: 4222}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: data-in}
spec:
  podSelector: {matchLabels: {app: node}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {matchLabels: {app: api}}
      ports: [{port: 7071}, {port: 7072}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: data-out}
spec:
  podSelector: {matchLabels: {app: api}}
  policyTypes: [Egress]
  egress:
    - to: [{podSelector: {matchLabels: {app: node}}}]
      ports: [{port: 7071}, {port: 7072}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: builds-in}
spec:
  podSelector: {matchLabels: {app: api}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {matchLabels: {app: builder}}
      ports: [{port: 7070}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: builds-out}
spec:
  podSelector: {matchLabels: {app: builder}}
  policyTypes: [Egress]
  egress:
    - to: [{podSelector: {matchLabels: {app: api}}}]
      ports: [{port: 7070}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: clients}
spec:
  podSelector: {matchLabels: {app: api}}
  policyTypes: [Ingress]
  ingress:
    - from: [{namespaceSelector: {matchLabels: {berth/client: "true"}}}]
      ports: [{port: 7070}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: metrics}
spec:
  podSelector: {matchLabels: {app: tap}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{namespaceSelector: {matchLabels: {berth/monitoring: "true"}}}]
      ports: [{port: 9464}]
  # The tap sends traces to a collector.
  egress:
    - to: [{namespaceSelector: {matchLabels: {berth/monitoring: "true"}}}]
---
# Nodes reach public addresses for sandboxes' traffic, object storage and templates' packages.
# A range that --allow-private opens needs a policy of its own.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: public}
spec:
  podSelector: {matchLabels: {app: node}}
  policyTypes: [Egress]
  egress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
