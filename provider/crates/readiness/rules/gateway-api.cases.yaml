- {expect: waiting, apiVersion: gateway.networking.k8s.io/v1, kind: Gateway,
   status: {conditions: [{type: Accepted, status: "True"}]}}
- {expect: waiting, apiVersion: gateway.networking.k8s.io/v1, kind: Gateway,
   status: {conditions: [{type: Accepted, status: "True"}, {type: Programmed, status: "False"}]}}
- {expect: ready, apiVersion: gateway.networking.k8s.io/v1, kind: Gateway,
   status: {conditions: [{type: Accepted, status: "True"}, {type: Programmed, status: "True"}]}}
- {expect: ready, apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass,
   status: {conditions: [{type: Accepted, status: "True"}, {type: SupportedVersion, status: "False"}]}}
- {expect: waiting, apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute,
   spec: {parentRefs: [{name: edge}]}}
- {expect: ready, apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute,
   spec: {hostnames: [shop.example.com]}}
- {expect: waiting, apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute,
   status: {parents: [{controllerName: a, conditions: [{type: ResolvedRefs, status: "False"}]}]}}
- {expect: ready, apiVersion: gateway.networking.k8s.io/v1, kind: GRPCRoute,
   status: {parents: [{controllerName: a, conditions: [{type: Accepted, status: "True"}]}]}}
- {expect: waiting, apiVersion: gateway.networking.k8s.io/v1, kind: TCPRoute,
   metadata: {generation: 2}, status: {parents: [{controllerName: a, conditions: [{type: Accepted, status: "True", observedGeneration: 2}]}, {controllerName: b, conditions: [{type: Accepted, status: "True", observedGeneration: 1}]}]}}
- {expect: ready, apiVersion: gateway.networking.k8s.io/v1, kind: BackendTLSPolicy}
- {expect: waiting, apiVersion: gateway.networking.k8s.io/v1, kind: BackendTLSPolicy,
   status: {ancestors: [{controllerName: a, conditions: []}]}}
- {expect: waiting, apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute,
   metadata: {generation: 2}, spec: {parentRefs: [{name: a}, {name: b}]}, status: {parents: [{parentRef: {name: a}, controllerName: a, conditions: [{type: Accepted, status: "True", observedGeneration: 2}]}]}}
- {expect: ready, apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute,
   metadata: {generation: 2}, spec: {parentRefs: [{name: a}, {name: b}]}, status: {parents: [{parentRef: {name: a}, controllerName: a, conditions: [{type: Accepted, status: "True", observedGeneration: 2}]}, {parentRef: {name: b}, controllerName: b, conditions: [{type: Accepted, status: "True", observedGeneration: 2}]}]}}
- {expect: ready, apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute,
   metadata: {generation: 2}, spec: {parentRefs: [{name: a}]}, status: {parents: [{parentRef: {name: a}, controllerName: a, conditions: [{type: Accepted, status: "True", observedGeneration: 2}]}, {parentRef: {name: b}, controllerName: b, conditions: [{type: Accepted, status: "False", observedGeneration: 1}]}]}}
