- groups: [cert-manager.io]
  kinds: [Certificate, Issuer, ClusterIssuer]
  holdsNoData: true
  checks:
    - when: "!status.?conditions.orValue([]).exists(c, c.type == 'Ready')"
      then: waiting
      field: status.conditions
      say: waiting for the condition Ready
