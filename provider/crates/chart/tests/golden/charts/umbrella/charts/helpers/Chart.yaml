apiVersion: v2
name: helpers
version: 1.0.0
type: library
