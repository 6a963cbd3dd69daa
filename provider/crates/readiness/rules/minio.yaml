- groups: [minio.min.io]
  kinds: [Tenant]
  checks:
    - {when: "status.?currentState.orValue('') != 'Initialized'", then: waiting, field: status.currentState}
