# The bundled overlay for a laptop or one small node: one of each pod, and under one core requested.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: retentate
resources: [../bundled]
patches:
  - target: { kind: Deployment }
    patch: '[{ "op": "replace", "path": "/spec/replicas", "value": 1 }]'
  # Requests only decide where a pod fits. It may still use every idle core, and memory up to its limit.
  - target: { kind: Deployment|StatefulSet|Job }
    patch: '[{ "op": "replace", "path": "/spec/template/spec/containers/0/resources/requests", "value": { "cpu": "50m", "memory": "192Mi" } }]'
  - target: { kind: StatefulSet, name: store }
    patch: '[{ "op": "replace", "path": "/spec/volumeClaimTemplates/0/spec/resources/requests/storage", "value": "20Gi" }]'
