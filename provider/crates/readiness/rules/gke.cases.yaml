- {expect: ready, apiVersion: networking.gke.io/v1, kind: ManagedCertificate,
   status: {certificateStatus: Provisioning, domainStatus: [{status: Provisioning}]}}
- {expect: waiting, apiVersion: networking.gke.io/v1, kind: ManagedCertificate,
   status: {certificateStatus: Provisioning, domainStatus: [{status: FailedCaaForbidden}]}}
- {expect: waiting, apiVersion: networking.gke.io/v1, kind: ManagedCertificate,
   status: {certificateStatus: ProvisioningFailed}}
- {expect: ready, apiVersion: networking.gke.io/v1, kind: ManagedCertificate,
   status: {certificateStatus: Active}}
