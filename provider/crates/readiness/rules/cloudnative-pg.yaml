- groups: [postgresql.cnpg.io]
  kinds: [Cluster]
  checks:
    - when: status.conditions.exists(c, c.type == 'cnpg.io/hibernation' && c.status == 'True')
      then: ready
      field: status.conditions
      say: it is hibernated
    - {when: "status.?phase.orValue('') != 'Cluster in healthy state'", then: waiting, field: status.phase}
- groups: [postgresql.cnpg.io]
  kinds: [Backup]
  checks:
    - {when: status.phase == 'failed', then: failed, field: status.phase}
    - {when: "status.?phase.orValue('') != 'completed'", then: waiting, field: status.phase}
- groups: [postgresql.cnpg.io]
  kinds: [Database, Publication, Subscription]
  checks:
    - {when: "!status.?applied.orValue(false)", then: waiting, field: status.applied}
