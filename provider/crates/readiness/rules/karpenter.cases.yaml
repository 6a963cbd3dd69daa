- {expect: waiting, apiVersion: karpenter.sh/v1, kind: NodeClaim,
   status: {conditions: [{type: Launched, status: "True"}]}}
- {expect: ready, apiVersion: karpenter.sh/v1, kind: NodeClaim,
   status: {conditions: [{type: Launched, status: "True"}, {type: Ready, status: "True"}]}}
