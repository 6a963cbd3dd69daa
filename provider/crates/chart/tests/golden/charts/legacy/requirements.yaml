dependencies:
  - {name: cache, version: 1.0.0, condition: cache.enabled}
