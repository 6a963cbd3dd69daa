image: busybox:stable
replicas: 2
# The test fails for a greeting without "Hello".
greeting: Hello from davit
