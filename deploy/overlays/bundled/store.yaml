apiVersion: apps/v1
kind: StatefulSet
metadata: { name: store }
spec:
  serviceName: store
  selector: { matchLabels: { app: store } }
  template:
    metadata: { labels: { app: store } }
    spec:
      containers:
        - name: main
          image: pgsty/silo:RELEASE.2026-11-12T00-00-00Z@sha256:c20d112390b9a9ce8c11b8af95ad35bcaa62f4759663c09c936cd8d2b511f329
          args: [server, /data/objects, --address, ":9000", --certs-dir, /tmp/certs]
          envFrom: [{ configMapRef: { name: store } }]
          env:
            - { name: MINIO_ROOT_PASSWORD, valueFrom: { secretKeyRef: { name: retentate, key: MINIO_ROOT_PASSWORD } } }
            - { name: MINIO_NOTIFY_NATS_PASSWORD_PRIMARY, valueFrom: { secretKeyRef: { name: retentate, key: NATS_MINIO_PASSWORD } } }
          readinessProbe: { httpGet: { path: /minio/health/cluster, port: 9000 } }
          livenessProbe: { httpGet: { path: /minio/health/live, port: 9000 }, initialDelaySeconds: 30 }
          resources: { requests: { cpu: 250m, memory: 1Gi }, limits: { memory: 4Gi } }
          volumeMounts: [{ name: data, mountPath: /data }]
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 200Gi } } }
---
apiVersion: v1
kind: Service
metadata: { name: store }
spec: { selector: { app: store }, ports: [{ name: s3, port: 9000 }] }
---
# Uploaders may be anywhere; their credentials are what limits them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: store }
spec:
  podSelector: { matchLabels: { app: store } }
  ingress:
    - ports: [{ port: 9000 }]
---
apiVersion: batch/v1
kind: Job
metadata: { name: store-setup }
spec:
  backoffLimit: 20
  # Once it is gone, applying the overlay again runs it again.
  ttlSecondsAfterFinished: 60
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: main
          image: retentate/data-ingest:0.3.0
          args: [retentate, store, setup]
          envFrom: [{ configMapRef: { name: settings } }, { configMapRef: { name: store } }]
          env:
            - { name: MINIO_ROOT_PASSWORD, valueFrom: { secretKeyRef: { name: retentate, key: MINIO_ROOT_PASSWORD } } }
            - { name: RETENTATE_S3_SECRET_KEY, valueFrom: { secretKeyRef: { name: retentate, key: RETENTATE_S3_SECRET_KEY } } }
            - { name: RETENTATE_UPLOADER_SECRET_KEY, valueFrom: { secretKeyRef: { name: retentate, key: RETENTATE_UPLOADER_SECRET_KEY } } }
          resources: { requests: { cpu: 50m, memory: 128Mi }, limits: { memory: 512Mi } }
