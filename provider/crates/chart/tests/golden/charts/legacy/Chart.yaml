name: legacy
version: v0.3
appVersion: 1.10
description: >
  Folded
  text
keywords: [old, 2]
maintainers: [{name: Maintainers, email: team@example.com}]
annotations: {count: 3}
kubeVersion: ">=1.20.0"
