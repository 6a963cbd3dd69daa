apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  # Helm would draw a new password in every upgrade. davit draws it once.
  PASSWORD: {{ randAlphaNum 24 | b64enc | quote }}
