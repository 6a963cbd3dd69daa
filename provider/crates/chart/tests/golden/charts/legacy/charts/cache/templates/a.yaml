kind: Cache
root: {{ .Chart.IsRoot }}
