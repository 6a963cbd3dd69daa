import * as davit from "@davit/pulumi";
import * as pulumi from "@pulumi/pulumi";

const config = new pulumi.Config();
const namespace = config.require("namespace");

/** Sets a field that the chart has no value for. */
const keepLessHistory: pulumi.ResourceTransform = ({ type, props, opts }) => {
  if (type !== "davit:apps/v1:Deployment") {
    return undefined;
  }
  return { props: { ...props, spec: { ...props.spec, revisionHistoryLimit: 2 } }, opts };
};

const web = new davit.Chart(
  "web",
  {
    chart: "../chart",
    namespace,
    createNamespace: true,
    values: { replicas: 2, image: config.require("image") },
  },
  { transforms: [keepLessHistory] },
);

const budget = new davit.policy.v1.PodDisruptionBudget(
  "budget",
  {
    metadata: { name: "web", namespace, annotations: { "davit.dev/wait-for": "condition=DisruptionAllowed" } },
    spec: { minAvailable: 1, selector: { matchLabels: { "app.kubernetes.io/instance": "web" } } },
  },
  { dependsOn: web },
);

export const notes = web.notes;
export const disruptionsAllowed = budget.status.disruptionsAllowed;
