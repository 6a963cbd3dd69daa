enabled: true
size: 1
