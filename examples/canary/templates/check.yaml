apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-check
  annotations:
    helm.sh/hook: test
    # It runs when the canary is ready, and the stable pods wait for it.
    davit.dev/wave: "-1"
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: check
          image: {{ .Values.image | quote }}
          command:
            - sh
            - -c
            - |
              # A Service takes a moment to reach a pod that has just turned ready.
              for try in 1 2 3 4 5; do page=$(timeout 5 wget -q -O - "$URL") && break; sleep 1; done
              echo "the canary says: $page"
              echo "$page" | grep -q Hello
          env:
            - name: URL
              # Kubernetes gives each pod the addresses of its namespace's Services, so the test needs no DNS.
              value: http://$({{ .Release.Name | upper | replace "-" "_" }}_CANARY_SERVICE_HOST)
