- {expect: ready, apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscaler}
- {expect: ready, apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscaler,
   status: {conditions: [{type: NoPodsMatched, status: "True"}, {type: RecommendationProvided, status: "False", reason: NoPodsMatched}]}}
- {expect: ready, apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscaler,
   status: {conditions: [{type: RecommendationProvided, status: "True"}]}}
- {expect: waiting, apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscaler,
   status: {conditions: [{type: NoPodsMatched, status: "True"}, {type: ConfigUnsupported, status: "True"}]}}
