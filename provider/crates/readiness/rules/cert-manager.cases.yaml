- {expect: waiting, apiVersion: cert-manager.io/v1, kind: Issuer}
- {expect: waiting, apiVersion: cert-manager.io/v1, kind: Certificate,
   status: {revision: 1}}
- {expect: waiting, apiVersion: cert-manager.io/v1, kind: Certificate,
   status: {conditions: [{type: Ready, status: "False"}, {type: Issuing, status: "True"}]}}
- {expect: ready, apiVersion: cert-manager.io/v1, kind: Certificate,
   status: {conditions: [{type: Ready, status: "True"}]}}
