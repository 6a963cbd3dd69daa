- groups: ["*.crossplane.io", "*.upbound.io"]
  kinds: [ProviderConfig, ClusterProviderConfig]
  checks:
    # Its status only counts its users. It is not marked as configuration, since it cannot be deleted while it has any.
    - {when: "!has(status.conditions)", then: ready, field: spec.credentials}
- groups: ["*.crossplane.io", "*.upbound.io"]
  kinds: ["*"]
  checks:
    # A managed resource is Synced once its provider has been asked, and Ready only once the thing exists.
    - when: "has(status.atProvider) && !status.?conditions.orValue([]).exists(c, c.type == 'Ready')"
      then: waiting
      field: status.conditions
      say: waiting for the condition Ready
