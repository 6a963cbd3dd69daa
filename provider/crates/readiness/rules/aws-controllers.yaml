- groups: ["*.services.k8s.aws"]
  kinds: ["*"]
  checks:
    # A controller notes the resource's ARN before it knows whether the resource is in sync.
    - when: "has(status.ackResourceMetadata) && !has(status.conditions)"
      then: waiting
      field: status.conditions
      say: waiting for the condition ACK.ResourceSynced
