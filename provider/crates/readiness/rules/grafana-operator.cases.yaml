- {expect: waiting, apiVersion: grafana.integreatly.org/v1beta1, kind: Grafana,
   status: {stage: service, stageStatus: success}}
- {expect: ready, apiVersion: grafana.integreatly.org/v1beta1, kind: Grafana,
   status: {stage: complete, stageStatus: success}}
- {expect: waiting, apiVersion: grafana.integreatly.org/v1beta1, kind: GrafanaDatasource}
- {expect: ready, apiVersion: grafana.integreatly.org/v1beta1, kind: GrafanaDatasource,
   status: {uid: prometheus}}
