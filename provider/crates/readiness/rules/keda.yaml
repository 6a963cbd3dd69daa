- groups: [keda.sh]
  kinds: [ScaledObject, ScaledJob]
  holdsNoData: true
  checks:
    - when: "!status.?conditions.orValue([]).exists(c, c.type == 'Ready')"
      then: waiting
      field: status.conditions
      say: waiting for the condition Ready
    - when: status.conditions.exists(c, c.type == 'Fallback' && c.status == 'True')
      then: waiting
      field: status.conditions
      say: its triggers fail, so it runs the fallback number of replicas
- groups: [keda.sh]
  kinds: [TriggerAuthentication, ClusterTriggerAuthentication]
  configuration: true
