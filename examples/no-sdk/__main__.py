import pulumi

inputs = {
    "chart": "../chart",
    "namespace": "demo",
    "createNamespace": True,
    "values": {"replicas": 2, "image": "local/busybox:1"},
}
pulumi.ComponentResource("davit:index:Chart", "web", inputs, remote=True)
