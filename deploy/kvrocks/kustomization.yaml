# As ../kubernetes, with Kvrocks behind the same service: kubectl apply -k deploy/kvrocks
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../kubernetes]
configMapGenerator:
  - {name: kvrocks, files: [kvrocks.conf, start.sh]}
patches:
  - target: {kind: StatefulSet, name: rochelobe-redis}
    patch: |-
      - {op: replace, path: /spec/template/spec/containers/0/image, value: "apache/kvrocks:2.14.0"}
      - {op: remove, path: /spec/template/spec/containers/0/args}
      - {op: add, path: /spec/template/spec/containers/0/command, value: [sh, /etc/kvrocks/start.sh]}
      - op: replace
        path: /spec/template/spec/containers/0/volumeMounts
        value: [{name: data, mountPath: /var/lib/kvrocks}, {name: config, mountPath: /etc/kvrocks}]
      - {op: add, path: /spec/template/spec/volumes, value: [{name: config, configMap: {name: kvrocks}}]}
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: "2"}
      - {op: replace, path: /spec/volumeClaimTemplates/0/spec/resources/requests/storage, value: 1Ti}
