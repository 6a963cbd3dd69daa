using System.Collections.Generic;
using Pulumi;
using Davit = Pulumi.Davit;

return await Deployment.RunAsync(() =>
{
    var config = new Config();
    var @namespace = config.Require("namespace");

    var web = new Davit.Chart("web", new()
    {
        Chart = "../chart",
        Namespace = @namespace,
        CreateNamespace = true,
        Values = { ["replicas"] = 2, ["image"] = config.Require("image") },
    });

    var budget = new Davit.Policy.V1.PodDisruptionBudget("budget", new()
    {
        Metadata = new Davit.Meta.V1.Inputs.ObjectMetaArgs
        {
            Name = "web",
            Namespace = @namespace,
            Annotations = { ["davit.dev/wait-for"] = "condition=DisruptionAllowed" },
        },
        Spec = new Davit.Policy.V1.Inputs.PodDisruptionBudgetSpecArgs
        {
            MinAvailable = 1,
            Selector = new Davit.Meta.V1.Inputs.LabelSelectorArgs
            {
                MatchLabels = { ["app.kubernetes.io/instance"] = "web" },
            },
        },
    }, new() { DependsOn = web });

    return new Dictionary<string, object?>
    {
        ["notes"] = web.Notes,
        ["disruptionsAllowed"] = budget.Status.Apply(status => status.DisruptionsAllowed),
    };
});
