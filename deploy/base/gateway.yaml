apiVersion: apps/v1
kind: Deployment
metadata: { name: gateway, labels: { role: gateway } }
spec:
  replicas: 2
  selector: { matchLabels: { app: gateway } }
  template:
    metadata: { labels: { app: gateway, role: gateway } }
    spec:
      containers:
        - name: main
          image: traefik:v3.7.1
          envFrom: [{ configMapRef: { name: addresses } }, { configMapRef: { name: gateway } }]
          ports: [{ name: grpc, containerPort: 50051 }]
          lifecycle: { preStop: { exec: { command: [sleep, "5"] } } }
          readinessProbe: { httpGet: { path: /ping, port: 8080 } }
          livenessProbe: { httpGet: { path: /ping, port: 8080 } }
          resources: { requests: { cpu: 100m, memory: 64Mi }, limits: { memory: 512Mi } }
          volumeMounts: [{ name: routes, mountPath: /etc/gateway }]
      volumes: [{ name: routes, configMap: { name: routes } }]
---
apiVersion: v1
kind: Service
metadata: { name: gateway }
spec: { selector: { app: gateway }, ports: [{ name: grpc, port: 50051 }] }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: gateway }
spec: { maxUnavailable: 1, selector: { matchLabels: { app: gateway } } }
