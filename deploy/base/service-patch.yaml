apiVersion: apps/v1
kind: Deployment
metadata: { name: every-service }
spec:
  template:
    metadata:
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9090" }
    spec:
      terminationGracePeriodSeconds: 35
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: { matchLabels: { role: service } }
          matchLabelKeys: [app]
      containers:
        - name: main
          ports: [{ name: grpc, containerPort: 50051 }, { name: metrics, containerPort: 9090 }]
          envFrom: [{ configMapRef: { name: addresses } }, { configMapRef: { name: settings } }]
          env:
            - { name: RETENTATE_TOKEN, valueFrom: { secretKeyRef: { name: retentate, key: RETENTATE_TOKEN } } }
            - { name: RETENTATE_S3_SECRET_KEY, valueFrom: { secretKeyRef: { name: retentate, key: RETENTATE_S3_SECRET_KEY, optional: true } } }
            - { name: RETENTATE_NATS_URL, valueFrom: { secretKeyRef: { name: retentate, key: RETENTATE_NATS_URL } } }
          # Calls still arrive for a moment after a pod is told to stop, until the cluster's routes change.
          lifecycle: { preStop: { exec: { command: [sleep, "5"] } } }
          startupProbe: { grpc: { port: 50051, service: liveness }, periodSeconds: 2, failureThreshold: 90 }
          # A store's outage makes a pod unready, but restarting it would not help.
          livenessProbe: { grpc: { port: 50051, service: liveness }, timeoutSeconds: 10, failureThreshold: 6 }
          readinessProbe: { grpc: { port: 50051 }, periodSeconds: 5, timeoutSeconds: 5 }
