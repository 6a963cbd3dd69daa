- groups: [postgresql.cnpg.io]
  kinds: [Cluster]
  checks:
    - when: status.conditions.exists(c, c.type == 'cnpg.io/hibernation' && c.status == 'True')
      then: idle
      field: status.conditions
      say: it is hibernated
    # With a supervised update the replicas are done, and the primary serves on until someone switches over.
    - when: status.phase == 'Waiting for user action' && status.?readyInstances.orValue(0) >= status.?instances.orValue(0)
      then: ready
      field: status.phase
      say: its primary is updated only once you switch over or restart it
    - {when: "status.?phase.orValue('') != 'Cluster in healthy state'", then: waiting, field: status.phase}
- groups: [postgresql.cnpg.io]
  kinds: [Backup]
  checks:
    - {when: status.phase == 'failed', then: failed, field: status.phase}
    - {when: "status.?phase.orValue('') != 'completed'", then: waiting, field: status.phase}
- groups: [postgresql.cnpg.io]
  kinds: [Database, Publication, Subscription]
  checks:
    # A replica cluster is read-only, so the operator records no generation until the cluster is promoted.
    - when: "!has(status.applied) && status.message == 'waiting for the cluster to become primary'"
      then: ready
      field: spec.cluster
      say: it is applied only once its replica cluster is promoted
    - {when: "!status.?applied.orValue(false)", then: waiting, field: status.applied}
