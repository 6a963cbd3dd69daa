apiVersion: v2
name: layout
version: 1.0.0
