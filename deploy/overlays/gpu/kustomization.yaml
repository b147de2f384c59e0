# The bundled overlay, with image-gan on a GPU. Build that image with a CUDA TORCH_FLAVOUR.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: retentate
resources: [../bundled]
images:
  - { name: retentate/image-gan, newTag: 0.3.0-cuda }
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: image-gan, namespace: retentate }
      spec:
        # The old pod must free the GPU before the new one can have it.
        strategy: { type: Recreate }
        template:
          spec:
            tolerations: [{ key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }]
            containers:
              - name: main
                env:
                  - { name: RETENTATE_DEVICE, value: gpu }
                  # GKE mounts the driver here, and nothing else tells the loader.
                  - { name: LD_LIBRARY_PATH, value: /usr/local/nvidia/lib64 }
                resources: { limits: { nvidia.com/gpu: 1, memory: 16Gi } }
                volumeMounts: [{ name: shared-memory, mountPath: /dev/shm }]
            volumes: [{ name: shared-memory, emptyDir: { medium: Memory, sizeLimit: 2Gi } }]
