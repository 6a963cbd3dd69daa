{{- $password := randAlphaNum 16 }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data: {password: {{ $password | b64enc | quote }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {round: {{ .Values.round | quote }}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  storageClassName: ""
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1024Ki}}
---
# The Service is headless, since a recorded address might be taken in another cluster.
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  clusterIP: None
  selector: {app: web}
  ports: [{port: 7000}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {checksum: {{ $password | sha256sum | quote }}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: local/busybox:1
          command: [sleep, "86400"]
---
# The Job completes without a pod. A new UID shows that it has run again.
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
spec:
  completions: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: local/busybox:1
          command: ["true"]
