# The bundled overlay, with three NATS nodes and two replicas of every service.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: retentate
resources: [../bundled, peers.yaml]
configMapGenerator:
  - { name: nats, behavior: merge, files: [cluster.conf] }
patches:
  - target: { kind: Deployment, labelSelector: role=service }
    patch: '[{ "op": "add", "path": "/spec/replicas", "value": 2 }]'
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: { name: nats, namespace: retentate }
      spec:
        replicas: 3
        serviceName: nats-peers
        # No node is ready until two have found each other.
        podManagementPolicy: Parallel
        template:
          spec:
            affinity:
              podAntiAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  - { topologyKey: kubernetes.io/hostname, labelSelector: { matchLabels: { app: nats } } }
            containers:
              - name: main
                args: [nats-server, --config, /etc/nats/cluster.conf]
                env:
                  - { name: NODE_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
                  - { name: ROUTE_PASSWORD, valueFrom: { secretKeyRef: { name: retentate, key: NATS_PASSWORD } } }
                  - { name: ROUTE_0, value: "nats://route:$(ROUTE_PASSWORD)@nats-0.nats-peers:6222" }
                  - { name: ROUTE_1, value: "nats://route:$(ROUTE_PASSWORD)@nats-1.nats-peers:6222" }
                  - { name: ROUTE_2, value: "nats://route:$(ROUTE_PASSWORD)@nats-2.nats-peers:6222" }
