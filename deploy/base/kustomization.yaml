apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: retentate
resources: [namespace.yaml, services.yaml, gateway.yaml, workbench.yaml, network.yaml]
components: [../restricted]
patches:
  - { path: service-patch.yaml, target: { kind: Deployment, labelSelector: role=service } }
  # These stay in service while a store is down, since their loaded models still predict.
  - target: { kind: Deployment, name: flux-model|rsm-designer|distillation-model }
    patch: '[{ "op": "add", "path": "/spec/template/spec/containers/0/readinessProbe/grpc/service", "value": "predictions" }]'
configMapGenerator:
  - { name: addresses, envs: [addresses.env] }
  - { name: gateway, envs: [gateway.env] }
  - { name: routes, files: [gateway.yml] }
  - { name: settings, literals: [RETENTATE_METRICS_PORT=9090] }
