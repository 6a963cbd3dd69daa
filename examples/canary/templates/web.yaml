{{- /* The same pods twice: one canary in wave -1, and the others in the default wave 0. */}}
{{- range $track, $wave := dict "canary" "-1" "stable" "0" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $track }}
  annotations:
    davit.dev/wave: {{ $wave | quote }}
spec:
  replicas: {{ eq $track "canary" | ternary 1 $.Values.replicas }}
  {{- if eq $track "canary" }}
  # No old pod is left to answer the test.
  strategy:
    type: Recreate
  {{- end }}
  selector:
    matchLabels:
      app: {{ $.Release.Name }}-{{ $track }}
  template:
    metadata:
      labels:
        app: {{ $.Release.Name }}-{{ $track }}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: {{ $.Values.image | quote }}
          command: [sh, -c, 'echo "$GREETING" >/tmp/index.html; exec httpd -f -p 8080 -h /tmp']
          env:
            - name: GREETING
              value: {{ $.Values.greeting | quote }}
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet:
              port: http
            periodSeconds: 1
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $.Release.Name }}-{{ $track }}
  annotations:
    davit.dev/wave: {{ $wave | quote }}
spec:
  selector:
    app: {{ $.Release.Name }}-{{ $track }}
  ports:
    - port: 80
      targetPort: http
{{- end }}
