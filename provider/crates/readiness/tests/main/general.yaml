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
- {expect: waiting, status: {state: Splendid}}
- {expect: waiting, status: {phase: Unknown}}
- {expect: ready, status: {phase: Running, sso: {status: Unknown}}}
- {expect: waiting, status: {phase: Stopped}}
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

# A state in unknown words needs something else to say that the object is ready.
- {expect: waiting, status: {phase: Sealed, conditions: [{type: Initialized, status: "True"}, {type: ConfigReady, status: "True"}]}}
- {expect: waiting, status: {health: Sealed, syncStatus: Synced}}
- {expect: ready, status: {phase: Sealed, conditions: [{type: Available, status: "True"}]}}
- {expect: ready, status: {phase: Sealed, ready: true}}
- {expect: ready, status: {phase: Sealed, health: green}}
- {expect: ready, status: {phase: Sealed, replicas: 2, readyReplicas: 2}}
- {expect: waiting, status: {phase: Sealed, replicas: 0, readyReplicas: 0}}
- {expect: waiting, status: {phase: Cancelled, ready: true}}
- {expect: waiting, status: {phase: Dead, ready: true}}
- {expect: ready, status: {conditions: [{type: Ready, status: "True"}, {type: DeadLetterSinkResolved, status: "True"}]}}
- {expect: ready, kind: Schedule, status: {phase: Enabled}}
- {expect: waiting, status: {stage: secrets, stageStatus: success}}
- {expect: waiting, status: {widgetState: {state: Sealed}}}
- {expect: waiting, status: {compliant: NonCompliant}}
- {expect: waiting, status: {status: false}}
- {expect: waiting, status: {state: Another one of this name exists}}

# An idle object passes only if its manifest asks for that, and has no fault.
- {expect: ready, spec: {runStrategy: Halted}, status: {printableStatus: Stopped, conditions: [{type: Ready, status: "False"}]}}
- {expect: waiting, spec: {runStrategy: Always}, status: {printableStatus: Stopped}}
- {expect: waiting, spec: {runStrategy: Halted}, status: {printableStatus: Stopped, conditions: [{type: Failure, status: "True"}]}}
- {expect: waiting, spec: {runStrategy: Halted}, status: {printableStatus: Stopping}}
- {expect: ready, spec: {running: false}, status: {phase: Stopped}}
- {expect: ready, spec: {replicas: 0}, status: {phase: Idle}}
- {expect: ready, spec: {job: {state: suspended}}, status: {lifecycleState: SUSPENDED}}
- {expect: ready, spec: {hibernation: {enabled: true}}, status: {phase: Hibernated}}
- {expect: ready, metadata: {annotations: {example.com/paused: ""}}, status: {conditions: [{type: Paused, status: "True"}]}}
- {expect: waiting, metadata: {annotations: {example.com/paused: "false"}}, status: {conditions: [{type: Paused, status: "True"}]}}
- {expect: waiting, spec: {stopOnFailure: true, stopDelay: 30, tls: {enabled: false, mode: disabled}}, status: {phase: Stopped}}
- {expect: waiting, status: {conditions: [{type: Available, status: "True"}, {type: Paused, status: "True"}]}}
- {expect: ready, status: {conditions: [{type: Ready, status: "True"}, {type: Paused, status: "True"}]}}
- {expect: ready, status: {conditions: [{type: Available, status: "True"}, {type: BackupSuspended, status: "True"}]}}

# First steps are not readiness.
- {expect: waiting, status: {conditions: [{type: Initialized, status: "True"}]}}
- {expect: waiting, status: {conditions: [{type: Launched, status: "True"}, {type: Registered, status: "True"}]}}
- {expect: ready, status: {conditions: [{type: Initialized, status: "True"}, {type: Deployed, status: "True"}]}}
- {expect: waiting, status: {conditions: [{type: Quorum, status: Unknown}]}}
- {expect: waiting, status: {conditions: [{type: Quorum, status: "False", reason: WaitingForMembers}]}}
- {expect: waiting, status: {conditions: [{type: Running, status: "True", reason: Running, message: Running reconciliation}]}}
- {expect: ready, status: {conditions: [{type: Running, status: "True", reason: Successful, message: Awaiting next reconciliation}]}}
- {expect: waiting, status: {conditions: [{type: Draining, status: "True"}]}}
- {expect: ready, status: {conditions: [{type: Accepted, status: "True"}]}}
- {expect: waiting, spec: {replicas: 1}, status: {conditions: [{type: Accepted, status: "True"}]}}
- {expect: ready, status: {conditions: [{type: Synced, status: "True"}]}}
- {expect: waiting, spec: {forProvider: {}}, status: {conditions: [{type: Synced, status: "True"}]}}
- {expect: waiting, kind: FlinkDeployment, status: {lifecycleState: CREATED}}

# What asks for pods, a system or a task needs a good sign. Configuration does not.
- {expect: waiting, spec: {image: shop}}
- {expect: waiting, spec: {image: shop}, status: {observedGeneration: 1, selector: app=shop}}
- {expect: ready, spec: {image: shop}, status: {scale: {statusReplicas: 1/1}}}
- {expect: waiting, kind: Cluster, status: {conditions: [{type: Paused, status: "False"}]}}
- {expect: waiting, metadata: {finalizers: [example.com/cleanup]}}
- {expect: ready, kind: WidgetConfig, metadata: {finalizers: [example.com/cleanup]}}
- {expect: ready, kind: WorkerTemplate, spec: {image: shop}}
- {expect: ready, spec: {retention: 7d}}
- {expect: ready, kind: CronTask, spec: {image: shop}, status: {lastScheduleTime: "2026-01-01T00:00:00Z"}}
- {expect: waiting, kind: TrainingJob, status: {conditions: [{type: Created, status: "True"}, {type: Running, status: "True"}]}}
- {expect: waiting, kind: ImagePullJob, status: {desired: 3, active: 1, succeeded: 2}}
- {expect: ready, kind: ImagePullJob, status: {desired: 3, active: 0, succeeded: 3}}
- {expect: waiting, kind: Restore, status: {startTime: "2026-01-01T00:00:00Z"}}
- {expect: ready, kind: Restore, status: {completionTime: "2026-01-01T00:00:00Z"}}
- {expect: ready, kind: FlinkSessionJob, status: {jobStatus: {state: RUNNING}}}

# Parts, and what they are to become.
- {expect: waiting, metadata: {generation: 3}, status: {conditions: [{type: Accepted, status: "True", observedGeneration: 3}, {type: Programmed, status: "True", observedGeneration: 2}]}}
- {expect: ready, status: {expectedMachines: 3, currentHealthy: 3}}
- {expect: waiting, status: {expectedMachines: 3, currentHealthy: 2}}
- {expect: ready, spec: {updateStrategy: {partition: 2}}, status: {replicas: 3, readyReplicas: 3, updatedReplicas: 1, updatedReadyReplicas: 1}}
- {expect: waiting, status: {replicas: 3, readyReplicas: 3, updatedReplicas: 3, updatedReadyReplicas: 2}}
- {expect: waiting, status: {conditions: [{type: FullyApplied, status: "True"}], aggregatedStatus: [{clusterName: a, health: Unknown}]}}
- {expect: waiting, status: {status: [{clustername: a, compliant: Compliant}, {clustername: b, compliant: NonCompliant}]}}
- {expect: waiting, status: {phase: Running, workerStates: {a: Running, b: Pending}}}
- {expect: waiting, status: {members: {ready: [a], unready: [b]}}}
- {expect: waiting, status: {peers: [{name: a, conditions: []}]}}
- {expect: waiting, status: {clusterConditions: [{type: Ready, status: "False"}]}}
- {expect: ready, status: {clusterConditions: [{type: Ready, status: "True"}, {type: Degraded, status: "False"}]}}
- {expect: waiting, status: {conditions: [{type: Running}, {type: Upgrading}]}}
- {expect: ready, status: {conditions: [{type: Creating}, {type: Running}]}}
- {expect: waiting, status: {phase: Running, currentVersion: "7.0.3", targetVersion: "7.1"}}
- {expect: ready, status: {phase: Running, currentVersion: "7.1.2", targetVersion: "7.1"}}
- {expect: waiting, status: {message: failed to reach the registry}}
- {expect: waiting, status: {expectedNodes: 1}}
- {expect: waiting, spec: {replicas: 3}, status: {phase: Running, replicas: 2}}
- {expect: waiting, spec: {proxy: {replicas: 3}}, status: {proxy: {readyReplicas: 2}}}
- {expect: waiting, spec: {nodeSets: [{count: 2}, {count: 2}]}, status: {availableNodes: 3}}
- {expect: waiting, spec: {updateStrategy: {partition: 1}}, status: {replicas: 3, readyReplicas: 3, updatedReplicas: 1}}

# The records of kopf.
- {expect: waiting, metadata: {annotations: {kopf.zalando.org/create: '{"retries": 1, "success": false}'}}}
- {expect: failed, metadata: {annotations: {kopf.zalando.org/create: '{"failure": true}'}}}
- {expect: waiting, metadata: {annotations: {example.com/kopf-managed: "yes", example.com/create: '{"retries": 1}'}}}
- {expect: ready, metadata: {annotations: {example.com/create: '{"retries": 1}'}}}
- {expect: waiting, status: {kopf: {progress: {create: {retries: 2}}}}}
- {expect: waiting, metadata: {finalizers: [kopf.zalando.org/KopfFinalizerMarker]}, status: {id: a}}
- {expect: ready, metadata: {finalizers: [kopf.zalando.org/KopfFinalizerMarker]}, status: {phase: Ready}}
- {expect: waiting, metadata: {annotations: {kopf.zalando.org/last-handled-configuration: '{"spec": {"a": 1}}'}}, spec: {a: 2}, status: {phase: Ready}}
- {expect: ready, metadata: {finalizers: [kopf.zalando.org/KopfFinalizerMarker], annotations: {kopf.zalando.org/last-handled-configuration: '{"spec": {"image": "a"}}'}}, spec: {image: a}}
