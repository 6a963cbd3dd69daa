apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "demo.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "demo.selector" . | nindent 8 }}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: {{ .Values.image | quote }}
          # The pause stands for an application's start-up, so that there is a wait to watch.
          command: [sh, -c, 'echo "$GREETING" >/tmp/index.html; sleep 3; exec httpd -f -p 8080 -h /tmp']
          env:
            - name: GREETING
              value: {{ .Values.greeting | quote }}
          envFrom:
            - secretRef:
                name: {{ .Release.Name }}
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet:
              port: http
            periodSeconds: 1
