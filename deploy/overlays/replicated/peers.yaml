apiVersion: v1
kind: Service
metadata: { name: nats-peers }
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app: nats }
  ports: [{ name: cluster, port: 6222 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: nats-peers }
spec:
  podSelector: { matchLabels: { app: nats } }
  ingress:
    - from: [{ podSelector: { matchLabels: { app: nats } } }]
      ports: [{ port: 6222 }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: nats }
spec: { maxUnavailable: 1, selector: { matchLabels: { app: nats } } }
