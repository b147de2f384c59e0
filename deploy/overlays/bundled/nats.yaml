apiVersion: apps/v1
kind: StatefulSet
metadata: { name: nats }
spec:
  serviceName: nats
  selector: { matchLabels: { app: nats } }
  template:
    metadata: { labels: { app: nats } }
    spec:
      containers:
        - name: main
          image: nats:2.15.3-alpine
          args: [nats-server, --config, /etc/nats/nats.conf]
          env:
            - { name: NATS_PASSWORD, valueFrom: { secretKeyRef: { name: retentate, key: NATS_PASSWORD } } }
            - { name: NATS_MINIO_PASSWORD, valueFrom: { secretKeyRef: { name: retentate, key: NATS_MINIO_PASSWORD } } }
            - { name: NATS_PLANT_PASSWORD, valueFrom: { secretKeyRef: { name: retentate, key: NATS_PLANT_PASSWORD } } }
          readinessProbe: { httpGet: { path: /healthz, port: 8222 } }
          livenessProbe: { tcpSocket: { port: 8222 }, initialDelaySeconds: 30 }
          resources: { requests: { cpu: 100m, memory: 256Mi }, limits: { memory: 2Gi } }
          volumeMounts: [{ name: data, mountPath: /data }, { name: config, mountPath: /etc/nats }]
      volumes: [{ name: config, configMap: { name: nats } }]
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 10Gi } } }
---
apiVersion: v1
kind: Service
metadata: { name: nats }
spec: { selector: { app: nats }, ports: [{ name: client, port: 4222 }, { name: monitor, port: 8222 }] }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: nats }
spec:
  podSelector: { matchLabels: { app: nats } }
  ingress:
    - from: [{ podSelector: { matchLabels: { role: service } } }, { podSelector: { matchLabels: { app: store } } }]
      ports: [{ port: 4222 }]
