- groups: [networking.istio.io]
  kinds: [DestinationRule, EnvoyFilter, Gateway, ProxyConfig, ServiceEntry, Sidecar, VirtualService, WorkloadGroup]
  configuration: true
- groups: [security.istio.io]
  kinds: [AuthorizationPolicy, PeerAuthentication, RequestAuthentication]
  configuration: true
