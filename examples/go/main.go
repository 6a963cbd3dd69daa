// Installs the demo chart.
package main

import (
	"context"

	"davit.dev/sdk/go/davit"
	metav1 "davit.dev/sdk/go/davit/meta/v1"
	policyv1 "davit.dev/sdk/go/davit/policy/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

func main() {
	pulumi.Run(program)
}

func program(ctx *pulumi.Context) error {
	namespace := pulumi.String(config.Require(ctx, "namespace"))

	web, err := davit.NewChart(ctx, "web", &davit.ChartArgs{
		Chart:           pulumi.String("../chart"),
		Namespace:       namespace,
		CreateNamespace: pulumi.Bool(true),
		Values: pulumi.Map{
			"replicas": pulumi.Int(2),
			"image":    pulumi.String(config.Require(ctx, "image")),
		},
	}, pulumi.Transforms([]pulumi.ResourceTransform{keepLessHistory}))
	if err != nil {
		return err
	}

	budget, err := policyv1.NewPodDisruptionBudget(ctx, "budget", &policyv1.PodDisruptionBudgetArgs{
		Metadata: metav1.ObjectMetaArgs{
			Name:        pulumi.String("web"),
			Namespace:   namespace,
			Annotations: pulumi.StringMap{"davit.dev/wait-for": pulumi.String("condition=DisruptionAllowed")},
		},
		Spec: policyv1.PodDisruptionBudgetSpecArgs{
			MinAvailable: pulumi.Int(1),
			Selector: metav1.LabelSelectorArgs{
				MatchLabels: pulumi.StringMap{"app.kubernetes.io/instance": pulumi.String("web")},
			},
		},
	}, pulumi.DependsOn([]pulumi.Resource{web}))
	if err != nil {
		return err
	}

	ctx.Export("notes", web.Notes)
	ctx.Export("disruptionsAllowed", budget.Status.DisruptionsAllowed())
	return nil
}

// keepLessHistory sets a field that the chart has no value for.
func keepLessHistory(_ context.Context, child *pulumi.ResourceTransformArgs) *pulumi.ResourceTransformResult {
	spec, ok := child.Props["spec"].(pulumi.Map)
	if !ok || child.Type != "davit:apps/v1:Deployment" {
		return nil
	}
	spec["revisionHistoryLimit"] = pulumi.Int(2)
	return &pulumi.ResourceTransformResult{Props: child.Props, Opts: child.Opts}
}
