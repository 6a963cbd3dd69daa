apiVersion: v2
name: store
version: 1.4.0
dependencies:
  - {name: queue, version: 1.x, condition: queue.enabled}
