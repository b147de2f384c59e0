# Lets readings reach the bundled NATS, from each namespace that has the label below.
# For a plant outside the cluster, add its addresses as an `ipBlock`, and expose this Service.
apiVersion: v1
kind: Service
metadata: { name: readings, namespace: retentate }
spec: { selector: { app: nats }, ports: [{ name: mqtt, port: 1883 }, { name: nats, port: 4222 }] }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: plants, namespace: retentate }
spec:
  podSelector: { matchLabels: { app: nats } }
  ingress:
    - from: [{ namespaceSelector: { matchLabels: { retentate-readings: allowed } } }]
      ports: [{ port: 1883 }, { port: 4222 }]
