- {expect: waiting, apiVersion: monitoring.coreos.com/v1, kind: Prometheus}
- {expect: ready, apiVersion: monitoring.coreos.com/v1, kind: Prometheus,
   spec: {paused: true}}
- {expect: waiting, apiVersion: monitoring.coreos.com/v1, kind: Prometheus,
   status: {conditions: [{type: Reconciled, status: "True"}, {type: Available, status: Degraded}]}}
- {expect: ready, apiVersion: monitoring.coreos.com/v1, kind: Alertmanager,
   spec: {replicas: 0}, status: {conditions: [{type: Reconciled, status: "True"}, {type: Available, status: "False"}]}}
- {expect: ready, apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor,
   status: {bindings: [{conditions: [{type: Accepted, status: "False"}]}]}}
