apiVersion: apps/v1
kind: Deployment
metadata:
  name: rochelobe-worker
spec:
  replicas: 2  # more than a stream has partitions would idle
  strategy: {type: Recreate}  # a worker stops at state that a newer release has written
  selector:
    matchLabels: {app: rochelobe-worker}
  template:
    metadata:
      labels: {app: rochelobe-worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: rochelobe
          envFrom:
            - secretRef: {name: rochelobe}
          ports:
            - {name: metrics, containerPort: 9464}
          resources:  # with the GPU image, add nvidia.com/gpu: 1 to the limits
            requests: {cpu: "1", memory: 768Mi}
            limits: {memory: 2Gi}
          startupProbe:
            httpGet: {path: /alive, port: metrics}
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /alive, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /health, port: metrics}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/rochelobe}
            - {name: scratch, mountPath: /tmp}
            - {name: kept, mountPath: /var/lib/rochelobe}
      volumes:
        - {name: config, configMap: {name: rochelobe}}
        - {name: scratch, emptyDir: {}}
        - {name: kept, emptyDir: {}}  # a shared claim here would outlive the pod
