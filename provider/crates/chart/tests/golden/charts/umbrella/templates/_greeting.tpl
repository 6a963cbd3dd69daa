{{ define "greeting" }}from the parent{{ end }}
