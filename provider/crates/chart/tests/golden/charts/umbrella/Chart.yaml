apiVersion: v2
name: umbrella
version: 1.0.0
dependencies:
  - name: store
    version: ^1.0.0
    alias: primary
    condition: primary.enabled,storage.enabled
    import-values:
      - ports
      - {child: limits, parent: imported.limits}
  - name: store
    version: ^1.0.0
    alias: replica
    tags: [extras, spare]
  - name: helpers
    version: "*"
