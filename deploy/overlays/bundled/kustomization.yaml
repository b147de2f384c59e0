# The services with a NATS and an object store of their own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: retentate
resources: [../../base, nats.yaml, store.yaml]
components: [../../restricted]
configMapGenerator:
  - { name: nats, files: [nats.conf] }
  - { name: store, envs: [store.env] }
  - name: settings
    behavior: merge
    literals: ["RETENTATE_S3_ENDPOINT=http://store:9000", RETENTATE_S3_ACCESS_KEY=retentate]
patches:
  - target: { kind: Deployment, labelSelector: role=service }
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: every-service }
      spec:
        template:
          spec:
            containers:
              - name: main
                env:
                  - { name: NATS_PASSWORD, valueFrom: { secretKeyRef: { name: retentate, key: NATS_PASSWORD } } }
                  - { name: RETENTATE_NATS_URL, value: "nats://retentate:$(NATS_PASSWORD)@nats:4222", valueFrom: null }
