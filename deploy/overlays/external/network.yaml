# Narrow this to your stores' addresses, with `to`.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: external-stores }
spec:
  podSelector: { matchLabels: { role: service } }
  policyTypes: [Egress]
  egress:
    - ports: [{ port: 443 }, { port: 4222 }, { port: 9000 }]
