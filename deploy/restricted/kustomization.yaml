# Makes every pod meet the Pod Security Standard "restricted", with a read-only root.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: { kind: Deployment|StatefulSet|Job }
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: every-pod }
      spec:
        template:
          spec:
            automountServiceAccountToken: false
            enableServiceLinks: false
            securityContext:
              runAsNonRoot: true
              runAsUser: 65532
              runAsGroup: 65532
              fsGroup: 65532
              fsGroupChangePolicy: OnRootMismatch
              seccompProfile: { type: RuntimeDefault }
            containers:
              - name: main
                securityContext:
                  allowPrivilegeEscalation: false
                  readOnlyRootFilesystem: true
                  capabilities: { drop: [ALL] }
                volumeMounts: [{ name: tmp, mountPath: /tmp }]
            # The workbench holds a dropped batch here, which may be 64 GiB.
            volumes: [{ name: tmp, emptyDir: { sizeLimit: 100Gi } }]
