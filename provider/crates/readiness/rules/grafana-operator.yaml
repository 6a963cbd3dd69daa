- groups: [grafana.integreatly.org]
  kinds: [Grafana]
  checks:
    # The operator goes through stages, and stageStatus is about the latest of them alone.
    - {when: status.stage != 'complete', then: waiting, field: status.stage}
- groups: [grafana.integreatly.org]
  kinds: [GrafanaDashboard, GrafanaDatasource, GrafanaFolder]
  holdsNoData: true
