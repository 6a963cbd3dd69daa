- {expect: waiting, apiVersion: keda.sh/v1alpha1, kind: ScaledObject}
- {expect: ready, apiVersion: keda.sh/v1alpha1, kind: ScaledObject,
   status: {conditions: [{type: Ready, status: "True"}, {type: Active, status: "False"}, {type: Fallback, status: "False"}]}}
- {expect: waiting, apiVersion: keda.sh/v1alpha1, kind: ScaledObject,
   status: {conditions: [{type: Ready, status: "True"}, {type: Fallback, status: "True"}]}}
- {expect: ready, apiVersion: keda.sh/v1alpha1, kind: TriggerAuthentication,
   metadata: {finalizers: [finalizer.keda.sh]}}
