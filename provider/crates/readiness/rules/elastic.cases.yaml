- {expect: ready, apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch,
   status: {phase: Ready, health: green, availableNodes: 3}}
- {expect: ready, apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch,
   status: {phase: Ready, health: yellow, availableNodes: 1}}
- {expect: waiting, apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch,
   status: {phase: Ready, health: yellow, availableNodes: 3}}
- {expect: waiting, apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch,
   spec: {nodeSets: [{count: 3}, {count: 2}]}, status: {phase: Ready, health: green, availableNodes: 4}}
- {expect: waiting, apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch,
   status: {phase: ApplyingChanges, health: green}}
- {expect: failed, apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch,
   status: {phase: Invalid}}
- {expect: waiting, apiVersion: kibana.k8s.elastic.co/v1, kind: Kibana,
   status: {version: 9.0.0}}
- {expect: ready, apiVersion: kibana.k8s.elastic.co/v1, kind: Kibana,
   status: {health: green}}
- {expect: ready, apiVersion: kibana.k8s.elastic.co/v1, kind: Kibana,
   spec: {count: 0}, status: {health: red}}
