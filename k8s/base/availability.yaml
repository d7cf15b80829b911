# A service has one thread, so it is half busy at 500m of CPU. Each replica of the API takes eight
# database connections.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: api}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: AverageValue, averageValue: 500m}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: builder}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: builder}
  minReplicas: 2
  maxReplicas: 4
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: AverageValue, averageValue: 500m}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: api}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: api}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: builder}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: builder}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: scheduler}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: scheduler}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: pool}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: pool}}
