{{- $_ := set .Values "left" "a note" -}}
kind: Files
names: {{ range $name, $_ := .Files }}{{ $name }} {{ end }}end
globbed: {{ range $name, $data := .Files.Glob "files/**.{json,conf}" }}{{ $name }}={{ len $data }} {{ end }}end
lines: {{ .Files.Lines "files/a.conf" | toJson }}
absent: {{ .Files.Get "none" | quote }}
bytes: {{ .Files.GetBytes "files/b.conf" }}
config: {{- (.Files.Glob "files/*").AsConfig | nindent 2 }}
secrets: {{- (.Files.Glob "files/*").AsSecrets | nindent 2 }}
