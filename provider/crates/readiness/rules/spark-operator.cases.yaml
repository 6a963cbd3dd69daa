- {expect: waiting, apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication,
   status: {applicationState: {state: RUNNING}}}
- {expect: waiting, apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication,
   spec: {executor: {instances: 2}}, status: {applicationState: {state: RUNNING}, executorState: {a: RUNNING, b: PENDING}}}
- {expect: ready, apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication,
   spec: {executor: {instances: 1}}, status: {applicationState: {state: RUNNING}, executorState: {a: FAILED, b: RUNNING}}}
- {expect: ready, apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication,
   spec: {executor: {instances: 2}, dynamicAllocation: {enabled: true}}, status: {applicationState: {state: RUNNING}}}
- {expect: ready, apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication,
   status: {applicationState: {state: COMPLETED}, executorState: {a: FAILED}}}
- {expect: waiting, apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication,
   status: {applicationState: {state: SUBMITTED}}}
