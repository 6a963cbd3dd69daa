- {expect: ready, apiVersion: argoproj.io/v1alpha1, kind: Rollout,
   status: {phase: Healthy}}
- {expect: ready, apiVersion: argoproj.io/v1alpha1, kind: Rollout,
   spec: {strategy: {canary: {steps: [{pause: {}}]}}}, status: {phase: Paused, replicas: 4, updatedReplicas: 1}}
- {expect: ready, apiVersion: argoproj.io/v1alpha1, kind: Rollout,
   spec: {strategy: {blueGreen: {autoPromotionEnabled: false}}}, status: {phase: Paused}}
- {expect: waiting, apiVersion: argoproj.io/v1alpha1, kind: Rollout,
   status: {phase: Paused}}
- {expect: waiting, apiVersion: argoproj.io/v1alpha1, kind: Rollout,
   spec: {strategy: {canary: {steps: [{pause: {}}]}}}, status: {phase: Paused, pauseConditions: [{reason: InconclusiveAnalysisRun}]}}
- {expect: waiting, apiVersion: argoproj.io/v1alpha1, kind: Rollout,
   status: {phase: Progressing}}
- {expect: waiting, apiVersion: argoproj.io/v1alpha1, kind: Rollout,
   metadata: {generation: 2}, status: {phase: Healthy, observedGeneration: "1"}}
- {expect: waiting, apiVersion: argoproj.io/v1alpha1, kind: Rollout,
   metadata: {annotations: {rollout.argoproj.io/workload-generation: "5"}}, status: {phase: Healthy, workloadObservedGeneration: "4"}}
- {expect: waiting, apiVersion: argoproj.io/v1alpha1, kind: Rollout,
   status: {phase: Degraded, message: the Service does not exist}}
- {expect: failed, apiVersion: argoproj.io/v1alpha1, kind: Rollout,
   status: {phase: Degraded, abort: true}}
- {expect: failed, apiVersion: argoproj.io/v1alpha1, kind: Rollout,
   status: {phase: Degraded, conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}}
- {expect: waiting, apiVersion: argoproj.io/v1alpha1, kind: AnalysisRun,
   status: {phase: Running}}
- {expect: failed, apiVersion: argoproj.io/v1alpha1, kind: AnalysisRun,
   status: {phase: Inconclusive}}
- {expect: failed, apiVersion: argoproj.io/v1alpha1, kind: Experiment,
   status: {phase: Error}}
