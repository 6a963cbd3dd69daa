- groups: ["*.crossplane.io", "*.upbound.io"]
  kinds: ["*"]
  checks:
    # A managed resource is Synced once its provider has been asked, and Ready only once the thing exists.
    - when: "has(status.atProvider) && !status.?conditions.orValue([]).exists(c, c.type == 'Ready')"
      then: waiting
      field: status.conditions
      say: waiting for the condition Ready
