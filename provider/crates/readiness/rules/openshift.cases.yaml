- {expect: ready, apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, status: &rolled-out {replicas: 0, conditions: [
   {type: Available, status: "False"}, {type: Progressing, status: "True", reason: NewReplicationControllerAvailable}]}}
- {expect: waiting, apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, spec: {replicas: 1}, status: *rolled-out}
