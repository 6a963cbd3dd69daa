- groups: [networking.gke.io]
  kinds: [ManagedCertificate]
  checks:
    - when: >-
        status.certificateStatus == 'Provisioning' &&
        status.?domainStatus.orValue([]).all(d, !d.status.startsWith('Failed'))
      then: ready
      field: status.certificateStatus
      say: it is still being provisioned, which takes up to an hour once DNS points to the load balancer
