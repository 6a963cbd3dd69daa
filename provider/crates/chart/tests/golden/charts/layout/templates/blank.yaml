{{ if false }}kind: Nothing{{ end }}
