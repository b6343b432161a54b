apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rochelobe-redis
spec:
  podSelector:
    matchLabels: {app: rochelobe-redis}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: rochelobe-worker}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rochelobe-worker
spec:
  podSelector:
    matchLabels: {app: rochelobe-worker}
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - port: 9464
