- groups: [apps.openshift.io]
  kinds: [DeploymentConfig]
  checks:
    # This API leaves out a `replicas` of zero, and calls a DeploymentConfig without pods unavailable.
    - when: >-
        spec.?replicas.orValue(0) == 0 && status.replicas == 0 &&
        status.conditions.exists(c, c.type == 'Progressing' && c.reason == 'NewReplicationControllerAvailable')
      then: ready
      field: status.replicas
