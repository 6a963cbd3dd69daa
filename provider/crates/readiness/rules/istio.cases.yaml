- {expect: ready, apiVersion: networking.istio.io/v1, kind: VirtualService,
   metadata: {generation: 2}, status: {observedGeneration: 1}}
