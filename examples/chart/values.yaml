image: busybox:stable
replicas: 1
greeting: Hello from davit
