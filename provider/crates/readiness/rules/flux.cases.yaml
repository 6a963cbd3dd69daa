- {expect: ready, apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository,
   spec: {type: oci}}
- {expect: waiting, apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository,
   spec: {url: "https://charts.example.com"}, status: {observedGeneration: -1}}
