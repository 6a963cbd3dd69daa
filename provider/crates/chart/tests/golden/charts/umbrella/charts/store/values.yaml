global:
  region: south
  own: true
  labels: {tier: data, deep: {b: 2}}
limits: {cpu: 1, memory: 2, disk: 3}
exports:
  ports: {port: 5432}
