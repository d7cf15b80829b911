# service-patch.yaml adds the fields that all of these Deployments share.
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  selector: {matchLabels: {app: api}}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
        - name: service
          args: [berth-api, --listen, 0.0.0.0]
          envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: api}}]
          ports: [{name: http, containerPort: 7070}]
          # Keep serving until the pod has been removed from the Service.
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
---
apiVersion: v1
kind: Service
metadata: {name: api}
spec:
  selector: {app: api}
  ports: [{name: http, port: 7070}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: builder}
spec:
  selector: {matchLabels: {app: builder}}
  template:
    metadata:
      labels: {app: builder}
    spec:
      containers:
        - name: service
          args: [berth-builder]
          envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: builder}}]
---
# Every scheduler and pool service handles every event, so a third replica would add no speed.
apiVersion: apps/v1
kind: Deployment
metadata: {name: scheduler}
spec:
  replicas: 2
  selector: {matchLabels: {app: scheduler}}
  template:
    metadata:
      labels: {app: scheduler}
    spec:
      containers:
        - name: service
          args: [berth-scheduler]
          envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: scheduler}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: pool}
spec:
  replicas: 2
  selector: {matchLabels: {app: pool}}
  template:
    metadata:
      labels: {app: pool}
    spec:
      containers:
        - name: service
          args: [berth-pool]
          envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: pool}}]
---
# Run only one tap, because a second would count every event again.
apiVersion: apps/v1
kind: Deployment
metadata: {name: tap}
spec:
  replicas: 1
  selector: {matchLabels: {app: tap}}
  template:
    metadata:
      labels: {app: tap}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      containers:
        - name: service
          args: [berth-tap, --metrics-address, 0.0.0.0]
          envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: tap}}]
          ports: [{name: metrics, containerPort: 9464}]
---
apiVersion: v1
kind: Service
metadata: {name: tap}
spec:
  selector: {app: tap}
  ports: [{name: metrics, port: 9464}]
