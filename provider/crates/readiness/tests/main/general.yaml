# A status counts only for the generation that it describes.
- {expect: waiting, metadata: {generation: 3}, status: {phase: Ready, observedGeneration: 2}}
- {expect: waiting, metadata: {generation: 3}, status: {phase: Ready, lastReconciledGeneration: 2}}
- {expect: ready, metadata: {generation: 3}, status: {phase: Ready, installPlanGeneration: 2}}
- {expect: ready, metadata: {generation: 3}, status: {conditions: [{type: Ready, status: "True", observedGeneration: 3}, {type: Failed, status: "True", observedGeneration: 1}]}}
- {expect: waiting, metadata: {generation: 3}, status: {peers: [{conditions: [{type: Accepted, status: "True", observedGeneration: 2}]}]}}

# Conditions are read by the sense of their type.
- {expect: waiting, status: {conditions: [{type: Synced, status: "False"}]}}
- {expect: waiting, status: {conditions: [{type: DatabaseReady, status: "Unknown"}, {type: CacheReady, status: "True"}]}}
- {expect: waiting, status: {conditions: [{type: SpecError, status: "True"}]}}
- {expect: ready, status: {conditions: [{type: SpecError, status: "False"}]}}
- {expect: waiting, status: {conditions: [{type: NotReady, status: "True"}]}}
- {expect: waiting, status: {conditions: [{type: Available, status: "True"}, {type: Upgrading, status: "True"}]}}
- {expect: ready, status: {conditions: [{type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}}
- {expect: waiting, status: {conditions: [{type: Available, status: "True"}, {type: Progressing, status: "True", reason: ReplicaSetUpdated}]}}
- {expect: waiting, status: {conditions: [{type: Available, status: "True"}, {type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}}
- {expect: ready, status: {conditions: [{type: Available, status: "True"}, {type: Progressing, status: "False"}, {type: Degraded, status: "False"}, {type: UpdateAvailable, status: "False"}]}}
- {expect: ready, status: {conditions: [{type: Available, status: "True"}, {type: BackupReady, status: "False", reason: Disabled}]}}
- {expect: waiting, status: {conditions: [{type: Complete, status: "True", reason: JobFailed}]}}
- {expect: waiting, status: {conditions: [{type: Scan, status: "False", reason: ScanFailed}]}}
- {expect: failed, status: {conditions: [{type: Stalled, status: "True"}]}}
- {expect: failed, status: {conditions: [{type: ACK.Terminal, status: "True"}, {type: Ready, status: "False"}]}}
- {expect: waiting, status: {conditions: {Ready: {status: false}}}}
- {expect: waiting, status: {conditions: [{type: Available, status: "True"}, {type: Progressing, status: Unknown}]}}
- {expect: ready, spec: {replicas: 0}, status: {conditions: [{type: Available, status: "False"}]}}

# Ready speaks for the parts, but not for trouble or work on the whole.
- {expect: ready, status: {conditions: [{type: Ready, status: "True"}, {type: Active, status: "False"}, {type: MetricsReady, status: "False"}, {type: LastBackupFailed, status: "True"}]}}
- {expect: waiting, status: {conditions: [{type: Ready, status: "True"}, {type: Synced, status: "False"}]}}
- {expect: waiting, status: {conditions: [{type: Degraded, status: "True"}, {type: Ready, status: "True"}]}}
- {expect: waiting, status: {conditions: [{type: Reconciling, status: "True"}, {type: Ready, status: "True"}]}}
- {expect: ready, status: {conditions: [{type: Running, status: "False"}, {type: Succeeded, status: "True"}]}}
- {expect: ready, status: {conditions: [{type: Ready, status: "True"}], exporter: {phase: Pending}}}
- {expect: waiting, status: {conditions: [{type: Ready, status: "True"}], phase: Upgrading}}

# In a log of conditions that are all true, the latest counts.
- {expect: ready, status: {conditions: [{type: Initializing, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}, {type: Ready, status: "True", lastTransitionTime: "2026-01-02T00:00:00Z"}]}}
- {expect: waiting, status: {conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}, {type: Initializing, status: "True", lastTransitionTime: "2026-01-02T00:00:00Z"}]}}
- {expect: ready, status: {conditions: [{type: Pending, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}, {type: Running, status: "True", lastTransitionTime: "2026-01-02T00:00:00Z"}]}}
- {expect: ready, status: {conditions: [{type: NotReady, status: "True"}, {type: Ready, status: "True"}]}}
- {expect: ready, status: {conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-02T00:00:00Z"}, {type: Ready, status: "False", lastTransitionTime: "2026-01-01T00:00:00Z"}]}}

# Words for a phase, state or health.
- {expect: ready, status: {phase: Running}}
- {expect: waiting, status: {phase: Bootstrapping}}
- {expect: waiting, status: {state: REBALANCING}}
- {expect: ready, status: {state: Watching}}
- {expect: waiting, status: {widgetStatus: UpdateFailed}}
- {expect: waiting, status: {health: yellow}}
- {expect: waiting, status: {phase: Running, storage: {health: HEALTH_WARN}}}
- {expect: waiting, status: {state: The volume is too small}}
- {expect: ready, status: {state: Splendid}}
- {expect: waiting, status: {phase: Unknown}}
- {expect: ready, status: {phase: Running, sso: {status: Unknown}}}
- {expect: ready, status: {phase: Stopped}}
- {expect: ready, status: {phase: Succeeded, steps: [{phase: Failed}, {phase: Succeeded}]}}
- {expect: ready, status: {phase: Running, desiredState: Pending, history: [{state: Failed}]}}
- {expect: ready, status: {phase: Running, lastBackup: {state: failed}}}
- {expect: waiting, status: {lastUpdate: {state: failed}}}
- {expect: waiting, kind: DatabaseBackup, status: {phase: Running}}
- {expect: ready, kind: ScheduledBackup, status: {phase: Running}}
- {expect: ready, spec: {suspend: true}, status: {phase: Pending}}

# Flags and errors.
- {expect: waiting, status: {ready: false}}
- {expect: waiting, status: {readyToUse: "false"}}
- {expect: ready, status: {ready: true, updateAvailable: false}}
- {expect: waiting, status: {phase: Provisioned, infrastructureReady: false}}
- {expect: waiting, status: {failed: true}}
- {expect: waiting, status: {errorMessage: quota}}
- {expect: waiting, status: {errors: [{message: quota}]}}
- {expect: ready, status: {id: a, error: "", errors: 0}}
- {expect: ready, status: {phase: Ready, lastError: quota}}

# Counts and revisions.
- {expect: waiting, status: {replicas: 3, readyReplicas: 2}}
- {expect: waiting, spec: {replicas: 3}, status: {readyReplicas: 2}}
- {expect: ready, spec: {replicas: 3}, status: {replicas: 2, readyReplicas: 2, conditions: [{type: Ready, status: "True"}]}}
- {expect: waiting, spec: {replicas: 3}, status: {replicas: 4, readyReplicas: 4, updatedReplicas: 3}}
- {expect: ready, spec: {updateStrategy: {partition: 2}}, status: {replicas: 3, readyReplicas: 3, updatedReplicas: 1}}
- {expect: waiting, status: {replicas: 1, updatedReplicas: 1}}
- {expect: waiting, status: {desiredNumberScheduled: 2, numberReady: 1}}
- {expect: waiting, status: {size: 3, ready: 1}}
- {expect: waiting, status: {racks: {a: {members: 3, readyMembers: 1}}}}
- {expect: waiting, status: {readyNodes: 1/3}}
- {expect: ready, status: {replicas: 3, readyReplicas: 1, allocatedReplicas: 2}}
- {expect: ready, status: {totalAddresses: 254, availableAddresses: 3}}
- {expect: ready, status: {total: 254, available: 3}}
- {expect: ready, status: {replicas: 3}}
- {expect: waiting, status: {currentRevision: a, updateRevision: b}}
