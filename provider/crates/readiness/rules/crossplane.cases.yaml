- {expect: waiting, apiVersion: s3.aws.upbound.io/v1beta1, kind: Bucket,
   status: {atProvider: {}, conditions: [{type: Synced, status: "True"}]}}
- {expect: ready, apiVersion: s3.aws.upbound.io/v1beta1, kind: Bucket,
   status: {atProvider: {}, conditions: [{type: Synced, status: "True"}, {type: Ready, status: "True"}]}}
- {expect: ready, apiVersion: aws.upbound.io/v1beta1, kind: ProviderConfig}
