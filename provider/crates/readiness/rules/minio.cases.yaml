- {expect: waiting, apiVersion: minio.min.io/v2, kind: Tenant}
- {expect: waiting, apiVersion: minio.min.io/v2, kind: Tenant,
   status: {currentState: Restarting MinIO}}
- {expect: ready, apiVersion: minio.min.io/v2, kind: Tenant,
   status: {currentState: Initialized}}
