# What the seven have in common is in service-patch.yaml.
apiVersion: apps/v1
kind: Deployment
metadata: { name: data-ingest, labels: { role: service } }
spec:
  replicas: 2
  selector: { matchLabels: { app: data-ingest } }
  template:
    metadata: { labels: { app: data-ingest, role: service } }
    spec:
      containers:
        - name: main
          image: retentate/data-ingest:0.3.0
          resources: { requests: { cpu: 250m, memory: 512Mi }, limits: { memory: 6Gi } }
---
apiVersion: v1
kind: Service
metadata: { name: data-ingest }
spec: { selector: { app: data-ingest }, ports: [{ name: grpc, port: 50051 }] }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: data-ingest }
spec: { maxUnavailable: 1, selector: { matchLabels: { app: data-ingest } } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: flux-model, labels: { role: service } }
spec:
  replicas: 1
  selector: { matchLabels: { app: flux-model } }
  template:
    metadata: { labels: { app: flux-model, role: service } }
    spec:
      containers:
        - name: main
          image: retentate/flux-model:0.3.0
          env:
            - { name: RETENTATE_ALERT_URLS, valueFrom: { secretKeyRef: { name: retentate-alerts, key: RETENTATE_ALERT_URLS, optional: true } } }
          resources: { requests: { cpu: 250m, memory: 512Mi }, limits: { memory: 4Gi } }
---
apiVersion: v1
kind: Service
metadata: { name: flux-model }
spec: { selector: { app: flux-model }, ports: [{ name: grpc, port: 50051 }] }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: flux-model }
spec: { maxUnavailable: 1, selector: { matchLabels: { app: flux-model } } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: rsm-designer, labels: { role: service } }
spec:
  replicas: 1
  selector: { matchLabels: { app: rsm-designer } }
  template:
    metadata: { labels: { app: rsm-designer, role: service } }
    spec:
      containers:
        - name: main
          image: retentate/rsm-designer:0.3.0
          resources: { requests: { cpu: 250m, memory: 256Mi }, limits: { memory: 2Gi } }
---
apiVersion: v1
kind: Service
metadata: { name: rsm-designer }
spec: { selector: { app: rsm-designer }, ports: [{ name: grpc, port: 50051 }] }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: rsm-designer }
spec: { maxUnavailable: 1, selector: { matchLabels: { app: rsm-designer } } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: optimizer, labels: { role: service } }
spec:
  replicas: 1
  selector: { matchLabels: { app: optimizer } }
  template:
    metadata: { labels: { app: optimizer, role: service } }
    spec:
      containers:
        - name: main
          image: retentate/optimizer:0.3.0
          resources: { requests: { cpu: 250m, memory: 256Mi }, limits: { memory: 2Gi } }
---
apiVersion: v1
kind: Service
metadata: { name: optimizer }
spec: { selector: { app: optimizer }, ports: [{ name: grpc, port: 50051 }] }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: optimizer }
spec: { maxUnavailable: 1, selector: { matchLabels: { app: optimizer } } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: distillation-model, labels: { role: service } }
spec:
  replicas: 1
  selector: { matchLabels: { app: distillation-model } }
  template:
    metadata: { labels: { app: distillation-model, role: service } }
    spec:
      containers:
        - name: main
          image: retentate/distillation-model:0.3.0
          resources: { requests: { cpu: 250m, memory: 256Mi }, limits: { memory: 2Gi } }
---
apiVersion: v1
kind: Service
metadata: { name: distillation-model }
spec: { selector: { app: distillation-model }, ports: [{ name: grpc, port: 50051 }] }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: distillation-model }
spec: { maxUnavailable: 1, selector: { matchLabels: { app: distillation-model } } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: image-gan, labels: { role: service } }
spec:
  replicas: 1
  selector: { matchLabels: { app: image-gan } }
  template:
    metadata: { labels: { app: image-gan, role: service } }
    spec:
      containers:
        - name: main
          image: retentate/image-gan:0.3.0
          resources: { requests: { cpu: "2", memory: 1Gi }, limits: { memory: 6Gi } }
---
apiVersion: v1
kind: Service
metadata: { name: image-gan }
spec: { selector: { app: image-gan }, ports: [{ name: grpc, port: 50051 }] }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: image-gan }
spec: { maxUnavailable: 1, selector: { matchLabels: { app: image-gan } } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: image-analytics, labels: { role: service } }
spec:
  replicas: 2
  selector: { matchLabels: { app: image-analytics } }
  template:
    metadata: { labels: { app: image-analytics, role: service } }
    spec:
      containers:
        - name: main
          image: retentate/image-analytics:0.3.0
          resources: { requests: { cpu: 250m, memory: 768Mi }, limits: { memory: 8Gi } }
---
apiVersion: v1
kind: Service
metadata: { name: image-analytics }
spec: { selector: { app: image-analytics }, ports: [{ name: grpc, port: 50051 }] }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: image-analytics }
spec: { maxUnavailable: 1, selector: { matchLabels: { app: image-analytics } } }
