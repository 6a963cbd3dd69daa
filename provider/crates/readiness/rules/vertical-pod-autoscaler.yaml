- groups: [autoscaling.k8s.io]
  kinds: [VerticalPodAutoscaler]
  holdsNoData: true
  checks:
    # The recommender looks once a minute, and has nothing to say of a CronJob between its runs.
    - {when: "!has(status.conditions)", then: ready, field: spec.targetRef}
    - when: status.conditions.exists(c, c.type == 'ConfigUnsupported' && c.status == 'True')
      then: waiting
      field: status.conditions[?(@.type=="ConfigUnsupported")]
      say: its configuration is not supported
    - when: status.conditions.exists(c, c.type == 'NoPodsMatched' && c.status == 'True')
      then: ready
      field: status.conditions
      say: no pods match it yet
