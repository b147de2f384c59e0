# Pods may reach each other and DNS, and accept only what another policy allows.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: default }
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to: [{ podSelector: {} }]
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: gateway }
spec:
  podSelector: { matchLabels: { role: gateway } }
  ingress:
    - ports: [{ port: 50051 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: services }
spec:
  podSelector: { matchLabels: { role: service } }
  ingress:
    - from: [{ podSelector: { matchExpressions: [{ key: role, operator: In, values: [gateway, service, workbench] }] } }]
      ports: [{ port: 50051 }]
    - from: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: monitoring } } }]
      ports: [{ port: 9090 }]
