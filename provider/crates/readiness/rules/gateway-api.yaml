- groups: [gateway.networking.k8s.io]
  kinds: [Gateway]
  holdsNoData: true
  checks:
    - when: status.conditions.all(c, c.status == 'True' && !(c.type in ['Programmed', 'Ready']))
      then: waiting
      field: status.conditions
      say: waiting for the condition Programmed
- groups: [gateway.networking.k8s.io]
  kinds: [GatewayClass]
  holdsNoData: true
  checks:
    - when: status.conditions.exists(c, c.type == 'Accepted' && c.status == 'True')
      then: ready
      field: status.conditions
- groups: [gateway.networking.k8s.io]
  kinds: ["*Route"]
  holdsNoData: true
  checks:
    - {when: "size(spec) > 0 && size(spec.?parentRefs.orValue([])) == 0 && !has(status.parents)", then: ready, field: spec.parentRefs, say: it names no parent}
    # Each parent that the spec names gets an entry of its own. A Gateway may be named once for each of its listeners.
    - when: >-
        spec.parentRefs.exists(r, size(spec.parentRefs.filter(o, o.name == r.name)) >
        size(status.?parents.orValue([]).filter(p, p.parentRef.name == r.name &&
        p.conditions.exists(c, c.?observedGeneration.orValue(0) >= metadata.?generation.orValue(0) || !has(c.observedGeneration)))))
      then: waiting
      field: status.parents
      say: waiting for the controller of each parent to report on it
- groups: [gateway.networking.k8s.io]
  kinds: [BackendTLSPolicy]
  holdsNoData: true
  checks:
    # A policy has an ancestor only once a route uses its Service.
    - {when: "size(status.?ancestors.orValue([])) == 0", then: ready, field: spec.targetRefs, say: no Gateway uses it yet}
