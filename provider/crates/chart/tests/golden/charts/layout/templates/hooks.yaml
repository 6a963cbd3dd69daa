apiVersion: v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: "pre-install, pre-upgrade", helm.sh/hook-weight: "-5"}
---
apiVersion: v1
kind: Pod
metadata:
  name: probe
  annotations: {helm.sh/hook: test-success}
---
apiVersion: v1
kind: Secret
metadata:
  name: early
  annotations: {helm.sh/hook: pre-install}
---
apiVersion: v1
kind: Pod
metadata:
  name: dropped
  annotations: {helm.sh/hook: test-failure}
---
apiVersion: v1
kind: CustomResourceDefinition
metadata:
  name: old
  annotations: {helm.sh/hook: crd-install}
