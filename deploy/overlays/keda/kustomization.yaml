# The bundled overlay, with replicas that follow the queues. It scales the three services whose jobs
# have parts to share, and never to zero, since they also answer calls.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: retentate
resources: [../bundled, scaling.yaml]
patches:
  - target: { kind: Deployment, name: data-ingest|flux-model|image-analytics }
    patch: '[{ "op": "remove", "path": "/spec/replicas" }]'
  # Kubernetes may pick a busy pod to remove, so a pod finishes its job first.
  - target: { kind: Deployment, name: data-ingest|flux-model|image-analytics }
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: every-scaled-service }
      spec:
        template:
          spec:
            terminationGracePeriodSeconds: 7235
            containers:
              - name: main
                env: [{ name: RETENTATE_DRAIN_S, value: "7200" }]
