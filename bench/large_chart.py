"""A chart of any size."""

# Ten objects, as a small service has them.
GROUP_SIZE = 10
TEMPLATE = """
{{- range $group := until (int .Values.groups) }}
{{- $name := printf "app-%d" $group }}
{{- range until 5 }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ $name }}-{{ . }}}, data: {text: {{ repeat 200 "line " | quote }}}}
{{- end }}
{{- range until 2 }}
---
{apiVersion: v1, kind: Secret, metadata: {name: {{ $name }}-{{ . }}}, stringData: {key: {{ randAlphaNum 32 | quote }}}}
{{- end }}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: {{ $name }}}}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}}
spec: {selector: {app: {{ $name }}}, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}}
spec:
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata: {labels: {app: {{ $name }}}}
    spec: {containers: [{name: main, image: "local/busybox:1"}]}
{{- end }}
"""
