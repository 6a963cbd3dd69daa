{{ define "greeting" }}from the subchart{{ end }}
