# One run on Kubernetes: kubectl apply -k deploy. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - kubernetes

# No image is published. Build deploy/Dockerfile, push it, and name it here.
images:
  - name: privdrift
    newName: privdrift
    newTag: 0.2.0

# Its name changes with its content, so an edit restarts the pods.
configMapGenerator:
  - name: privdrift
    files: [privdrift.toml]

# Options. Keep their order.
components:
  # - kubernetes/operator
  # - kubernetes/gpu
  # - kubernetes/tls
