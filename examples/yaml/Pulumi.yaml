name: demo
description: Installs the demo chart from Pulumi YAML
runtime: yaml
config:
  namespace:
    description: The namespace of the release, which is created if it is missing
    type: string
    default: demo
  image:
    description: A BusyBox image that the cluster can pull
    type: string
    default: busybox:stable

resources:
  web:
    type: davit:index:Chart
    properties:
      chart: ../chart
      namespace: ${namespace}
      createNamespace: true
      values:
        replicas: 2
        image: ${image}

  budget:
    type: davit:policy/v1:PodDisruptionBudget
    properties:
      metadata:
        name: web
        namespace: ${namespace}
        annotations:
          davit.dev/wait-for: condition=DisruptionAllowed
      spec:
        minAvailable: 1
        selector:
          matchLabels:
            app.kubernetes.io/instance: web
    options:
      dependsOn:
        - ${web}
      customTimeouts:
        create: 2m

outputs:
  notes: ${web.notes}
  disruptionsAllowed: ${budget.status.disruptionsAllowed}
