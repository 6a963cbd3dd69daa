apiVersion: v2
name: demo
description: A web page, a generated password and a migration that runs before them
version: 1.0.0
appVersion: "1.0"
