- {expect: waiting, apiVersion: sqs.services.k8s.aws/v1alpha1, kind: Queue,
   status: {ackResourceMetadata: {region: eu-west-1}}}
- {expect: ready, apiVersion: sqs.services.k8s.aws/v1alpha1, kind: Queue,
   status: {ackResourceMetadata: {region: eu-west-1}, conditions: [{type: ACK.ResourceSynced, status: "True"}]}}
