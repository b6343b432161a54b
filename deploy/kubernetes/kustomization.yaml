# Workers and their Redis; Kafka is your own. Edit rochelobe.toml, push the image where the cluster can pull it, then:
#   kubectl create secret generic rochelobe --from-literal=REDIS_PASSWORD=...
#   kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [redis.yaml, worker.yaml, network-policy.yaml]
configMapGenerator:
  - {name: rochelobe, files: [rochelobe.toml]}
images:
  - {name: rochelobe, newName: rochelobe, newTag: 0.3.0}
