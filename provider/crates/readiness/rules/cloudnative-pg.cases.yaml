- {expect: ready, apiVersion: postgresql.cnpg.io/v1, kind: Cluster,
   status: {phase: Cluster in healthy state, conditions: [{type: Ready, status: "True"}]}}
- {expect: waiting, apiVersion: postgresql.cnpg.io/v1, kind: Cluster,
   status: {phase: Switchover in progress, conditions: [{type: Ready, status: "True"}]}}
- {expect: ready, apiVersion: postgresql.cnpg.io/v1, kind: Cluster,
   status: {conditions: [{type: Ready, status: "False"}, {type: cnpg.io/hibernation, status: "True"}]}}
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
