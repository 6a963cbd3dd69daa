name: demo
description: Installs the demo chart from Java
runtime: java
config:
  namespace:
    description: The namespace of the release, which is created if it is missing
    type: string
    default: demo
  image:
    description: A BusyBox image that the cluster can pull
    type: string
    default: busybox:stable
