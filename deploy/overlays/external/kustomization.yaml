# The services on your own NATS and S3. Set the endpoint below, and put RETENTATE_TOKEN,
# RETENTATE_NATS_URL and RETENTATE_S3_SECRET_KEY in the Secret.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: retentate
resources: [../../base, network.yaml]
configMapGenerator:
  - name: settings
    behavior: merge
    literals:
      - RETENTATE_S3_ENDPOINT=https://s3.example.com
      - RETENTATE_S3_ACCESS_KEY=retentate
      - RETENTATE_S3_BUCKET=retentate
      - RETENTATE_S3_REGION=us-east-1
