# One replica, since files that are being uploaded wait on its own disk.
apiVersion: apps/v1
kind: Deployment
metadata: { name: workbench, labels: { role: workbench } }
spec:
  replicas: 1
  selector: { matchLabels: { app: workbench } }
  template:
    metadata: { labels: { app: workbench, role: workbench } }
    spec:
      containers:
        - name: main
          image: retentate/workbench:0.3.0
          args: [retentate, ui, --host, 0.0.0.0, --port, "8765"]
          envFrom: [{ configMapRef: { name: addresses } }, { configMapRef: { name: settings } }]
          env:
            - { name: RETENTATE_TOKEN, valueFrom: { secretKeyRef: { name: retentate, key: RETENTATE_TOKEN } } }
          ports: [{ name: http, containerPort: 8765 }]
          readinessProbe: { httpGet: { path: /healthz, port: 8765 } }
          livenessProbe: { httpGet: { path: /healthz, port: 8765 }, initialDelaySeconds: 30, timeoutSeconds: 10 }
          resources: { requests: { cpu: 100m, memory: 512Mi }, limits: { memory: 4Gi } }
---
apiVersion: v1
kind: Service
metadata: { name: workbench }
spec: { selector: { app: workbench }, ports: [{ name: http, port: 8765 }] }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: workbench }
spec:
  podSelector: { matchLabels: { role: workbench } }
  ingress:
    - ports: [{ port: 8765 }]
