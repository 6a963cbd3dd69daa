apiVersion: v2
name: canary
description: A web page whose new version must pass a test on one pod before the others get it
version: 1.0.0
