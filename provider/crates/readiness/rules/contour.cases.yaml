- {expect: waiting, apiVersion: projectcontour.io/v1, kind: HTTPProxy,
   status: {currentStatus: NotReconciled}}
- {expect: ready, apiVersion: projectcontour.io/v1, kind: HTTPProxy,
   status: {currentStatus: invalid, conditions: [{type: Valid, status: "False", errors: [{reason: IncludeNotFound}]}]}}
- {expect: waiting, apiVersion: projectcontour.io/v1, kind: HTTPProxy,
   status: {currentStatus: invalid, conditions: [{type: Valid, status: "False", errors: [{reason: ServiceUnresolvedReference}]}]}}
