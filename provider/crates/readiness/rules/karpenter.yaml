- groups: [karpenter.sh]
  kinds: [NodeClaim]
  checks:
    - when: "!status.?conditions.orValue([]).exists(c, c.type == 'Ready')"
      then: waiting
      field: status.conditions
      say: waiting for the condition Ready
