# Lets flux-model send alerts by HTTPS and mail. Narrow this to your receivers' addresses, with `to`.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: alerts, namespace: retentate }
spec:
  podSelector: { matchLabels: { app: flux-model } }
  policyTypes: [Egress]
  egress:
    - ports: [{ port: 443 }, { port: 465 }, { port: 587 }]
