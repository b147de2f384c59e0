apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: retentate
resources: [namespace.yaml, services.yaml, gateway.yaml, network.yaml]
components: [../restricted]
patches:
  - { path: service-patch.yaml, target: { kind: Deployment, labelSelector: role=service } }
configMapGenerator:
  - { name: addresses, envs: [addresses.env] }
  - { name: gateway, envs: [gateway.env] }
  - { name: routes, files: [gateway.yml] }
  - { name: settings, literals: [RETENTATE_METRICS_PORT=9090] }
