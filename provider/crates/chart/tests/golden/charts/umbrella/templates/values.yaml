kind: Values
chart: {{ .Chart.Name }}
greeting: {{ include "greeting" . }}
values: {{- toYaml .Values | nindent 2 }}
types: {{ typeOf .Values.size }} {{ .Values.size }}
subcharts: {{ keys .Subcharts | sortAlpha | toJson }}
dependencies: {{ toJson .Chart.Dependencies }}
library: {{ include "helpers.name" . }}
