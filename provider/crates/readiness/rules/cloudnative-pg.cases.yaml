- {expect: ready, apiVersion: postgresql.cnpg.io/v1, kind: Cluster,
   status: {phase: Cluster in healthy state, conditions: [{type: Ready, status: "True"}]}}
- {expect: waiting, apiVersion: postgresql.cnpg.io/v1, kind: Cluster,
   status: {phase: Switchover in progress, conditions: [{type: Ready, status: "True"}]}}
- {expect: ready, apiVersion: postgresql.cnpg.io/v1, kind: Cluster,
   metadata: {annotations: {cnpg.io/hibernation: "on"}}, status: {conditions: [{type: Ready, status: "False"}, {type: cnpg.io/hibernation, status: "True"}]}}
- {expect: waiting, apiVersion: postgresql.cnpg.io/v1, kind: Backup,
   status: {phase: started}}
- {expect: failed, apiVersion: postgresql.cnpg.io/v1, kind: Backup,
   status: {phase: failed}}
- {expect: ready, apiVersion: postgresql.cnpg.io/v1, kind: Backup,
   status: {phase: completed}}
- {expect: waiting, apiVersion: postgresql.cnpg.io/v1, kind: Database,
   status: {observedGeneration: 1}}
- {expect: ready, apiVersion: postgresql.cnpg.io/v1, kind: Database,
   status: {applied: true}}
- {expect: waiting, apiVersion: postgresql.cnpg.io/v1, kind: Cluster,
   status: {conditions: [{type: cnpg.io/hibernation, status: "True"}]}}
- {expect: ready, apiVersion: postgresql.cnpg.io/v1, kind: Cluster,
   status: {phase: Waiting for user action, instances: 3, readyInstances: 3}}
- {expect: waiting, apiVersion: postgresql.cnpg.io/v1, kind: Cluster,
   status: {phase: Waiting for user action, instances: 3, readyInstances: 2}}
- {expect: ready, apiVersion: postgresql.cnpg.io/v1, kind: Database,
   status: {message: waiting for the cluster to become primary}}
