apiVersion: v1
kind: Service
metadata:
  name: rochelobe-redis
spec:
  clusterIP: None
  selector: {app: rochelobe-redis}
  ports:
    - {name: redis, port: 6379}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rochelobe-redis
spec:
  serviceName: rochelobe-redis
  selector:
    matchLabels: {app: rochelobe-redis}
  template:
    metadata:
      labels: {app: rochelobe-redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:8
          args:
            - --appendonly
            - "yes"
            - --appendfsync
            - always
            - --maxmemory
            - 24gb  # docs/operating.md has the sizing; the limit below leaves room for a rewrite of the log
            - --maxmemory-policy
            - noeviction
            - --requirepass
            - $(REDIS_PASSWORD)
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: rochelobe, key: REDIS_PASSWORD}
          resources:
            requests: {cpu: 500m, memory: 32Gi}
            limits: {memory: 32Gi}
          readinessProbe:
            tcpSocket: {port: 6379}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}
