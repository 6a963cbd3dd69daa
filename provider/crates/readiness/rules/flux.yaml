- groups: [source.toolkit.fluxcd.io]
  kinds: [HelmRepository]
  checks:
    # The CRD has a Ready column, but a repository of this type only holds an address and gets no status.
    - {when: spec.type == 'oci' && !has(status.conditions), then: ready, field: spec.type}
