{{ define "helpers.name" }}{{ .Release.Name }}-{{ .Chart.Name }}{{ end }}
