- groups: [argoproj.io]
  kinds: [Rollout]
  checks:
    # A Rollout can take its pod template from a Deployment, whose generation it tracks apart from its own.
    - when: metadata.annotations['rollout.argoproj.io/workload-generation'] != status.workloadObservedGeneration
      then: waiting
      field: status.workloadObservedGeneration
      say: waiting for its controller to see the change of its workload
    - when: >-
        status.phase == 'Degraded' && (status.?abort.orValue(false) ||
        status.conditions.exists(c, c.reason == 'ProgressDeadlineExceeded'))
      then: failed
      field: status.phase
    - {when: status.phase == 'Healthy', then: ready, field: status.phase}
    - when: status.pauseConditions.exists(p, p.reason.startsWith('Inconclusive'))
      then: waiting
      field: status.pauseConditions
      say: the rollout is paused because its analysis is inconclusive
    - {when: status.phase == 'Paused', then: idle, field: status.phase, say: the rollout is paused at one of its steps}
- groups: [argoproj.io]
  kinds: [AnalysisRun, Experiment]
  checks:
    - {when: "status.phase in ['Failed', 'Error', 'Inconclusive']", then: failed, field: status.phase}
