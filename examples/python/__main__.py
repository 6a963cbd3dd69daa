from typing import Any

import pulumi
import pulumi_davit as davit

config = pulumi.Config()
namespace = config.require("namespace")


def keep_less_history(child: pulumi.ResourceTransformArgs) -> pulumi.ResourceTransformResult | None:
    """Sets a field that the chart has no value for."""
    if child.type_ != "davit:apps/v1:Deployment":
        return None
    props: dict[str, Any] = dict(child.props)
    props["spec"]["revisionHistoryLimit"] = 2
    return pulumi.ResourceTransformResult(props, child.opts)


web = davit.Chart(
    "web",
    chart="../chart",
    namespace=namespace,
    create_namespace=True,
    values={"replicas": 2, "image": config.require("image")},
    opts=pulumi.ResourceOptions(transforms=[keep_less_history]),
)

budget = davit.policy.v1.PodDisruptionBudget(
    "budget",
    metadata={
        "name": "web",
        "namespace": namespace,
        "annotations": {"davit.dev/wait-for": "condition=DisruptionAllowed"},
    },
    spec={"min_available": 1, "selector": {"match_labels": {"app.kubernetes.io/instance": "web"}}},
    opts=pulumi.ResourceOptions(depends_on=[web]),
)

pulumi.export("notes", web.notes)
pulumi.export("disruptionsAllowed", budget.status.disruptions_allowed)
