- groups: [sparkoperator.k8s.io]
  kinds: [SparkApplication]
  checks:
    # The state is RUNNING as soon as the driver is, and the status lists the executors without counting them.
    - when: >-
        status.applicationState.state == 'RUNNING' &&
        size(status.?executorState.orValue({}).filter(e, status.executorState[e] == 'RUNNING')) <
        (spec.?dynamicAllocation.?enabled.orValue(false) ? spec.dynamicAllocation.?minExecutors.orValue(0) :
        spec.?sparkConf[?'spark.dynamicAllocation.enabled'].orValue('') == 'true' ? 0 : spec.?executor.?instances.orValue(1))
      then: waiting
      field: status.executorState
      say: waiting for its executors to run
    # Spark replaces an executor that has failed, and the old one stays in the list.
    - {when: status.applicationState.state == 'RUNNING', then: ready, field: status.applicationState.state}
