- groups: [elasticsearch.k8s.elastic.co]
  kinds: [Elasticsearch]
  checks:
    - {when: status.phase == 'Invalid', then: failed, field: status.phase}
    - {when: "status.?phase.orValue('') != 'Ready'", then: waiting, field: status.phase}
    # CEL has no sum, so the nodes are counted where there are up to three sets of them.
    - when: >-
        status.availableNodes < spec.nodeSets[0].count + (size(spec.nodeSets) > 1 ? spec.nodeSets[1].count : 0) +
        (size(spec.nodeSets) > 2 ? spec.nodeSets[2].count : 0)
      then: waiting
      field: status.availableNodes
    # A replica never shares a node with its primary, so a cluster of one node may stay yellow for good.
    - when: status.health == 'yellow' && status.?availableNodes.orValue(1) == 1
      then: ready
      field: status.health
      say: "its health is yellow: some replica shards are not assigned"
    - {when: "status.?health.orValue('') != 'green'", then: waiting, field: status.health}
- groups: ["*.k8s.elastic.co"]
  kinds: [Kibana, ApmServer, EnterpriseSearch, Beat, Agent, ElasticMapsServer, Logstash]
  checks:
    - {when: spec.count == 0, then: idle, field: spec.count, say: it is scaled to zero}
    - {when: "status.?health.orValue('') != 'green'", then: waiting, field: status.health}
