kind: Values
chart: {{ .Chart.Name }}
greeting: {{ include "greeting" . }}
values: {{- toYaml .Values | nindent 2 }}
template: {{ toJson .Template }}
