- groups: [monitoring.coreos.com]
  kinds: [Prometheus, PrometheusAgent, Alertmanager, ThanosRuler]
  checks:
    - when: spec.replicas == 0 && status.conditions.exists(c, c.type == 'Reconciled' && c.status == 'True')
      then: idle
      field: status.conditions
      say: it is scaled to zero
- groups: [monitoring.coreos.com]
  kinds: [ServiceMonitor, PodMonitor, Probe, PrometheusRule, ScrapeConfig, AlertmanagerConfig]
  configuration: true
