kind: Context
chart: {{ toJson .Chart }}
release: {{ toJson .Release }}
kubernetes: {{ .Capabilities.KubeVersion }} {{ .Capabilities.KubeVersion.GitVersion }} {{ .Capabilities.KubeVersion.Minor }}
asArgument: {{ quote .Capabilities.KubeVersion }}
apis: {{ len .Capabilities.APIVersions }} {{ .Capabilities.APIVersions.Has "apps/v1" }} {{ .Capabilities.APIVersions.Has "example.com/v1" }}
knowsHelmVersion: {{ regexMatch "{v4[^}]*}}$" (toString .Capabilities) }}
types: of {{ range . }}{{ typeOf . }}, {{ end }}{{ typeOf .Values.AsMap }}
fromLaterFile: {{ .Values.left }}
pathValue: {{ .Values.PathValue "left" }}
table: {{ (.Values.Table "cache").YAML | quote }}
