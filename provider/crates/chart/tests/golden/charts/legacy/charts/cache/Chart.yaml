apiVersion: v1
name: cache
version: 1.0.0
