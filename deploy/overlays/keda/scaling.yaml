apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: { name: data-ingest }
spec:
  scaleTargetRef: { name: data-ingest }
  minReplicaCount: 1
  maxReplicaCount: 8
  triggers:
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: nats.retentate.svc:8222
        account: $G
        stream: RETENTATE_JOBS
        consumer: data-ingest
        lagThreshold: "50"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: { name: flux-model }
spec:
  scaleTargetRef: { name: flux-model }
  minReplicaCount: 1
  maxReplicaCount: 8
  triggers:
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: nats.retentate.svc:8222
        account: $G
        stream: RETENTATE_JOBS
        consumer: flux-model
        # One job may be a long training, so each gets a pod.
        lagThreshold: "1"
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: { name: image-analytics }
spec:
  scaleTargetRef: { name: image-analytics }
  minReplicaCount: 1
  maxReplicaCount: 8
  triggers:
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: nats.retentate.svc:8222
        account: $G
        stream: RETENTATE_JOBS
        consumer: image-analytics
        lagThreshold: "50"
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: keda }
spec:
  podSelector: { matchLabels: { app: nats } }
  ingress:
    - from: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: keda } } }]
      ports: [{ port: 8222 }]
