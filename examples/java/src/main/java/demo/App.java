package demo;

import com.pulumi.Context;
import com.pulumi.Pulumi;
import com.pulumi.resources.CustomResourceOptions;
import dev.davit.Chart;
import dev.davit.ChartArgs;
import dev.davit.meta.v1.inputs.LabelSelectorArgs;
import dev.davit.meta.v1.inputs.ObjectMetaArgs;
import dev.davit.policy.v1.PodDisruptionBudget;
import dev.davit.policy.v1.PodDisruptionBudgetArgs;
import dev.davit.policy.v1.inputs.PodDisruptionBudgetSpecArgs;
import java.util.Map;

public final class App {
  public static void main(String[] args) {
    Pulumi.run(App::program);
  }

  private static void program(Context context) {
    var config = context.config();
    var namespace = config.require("namespace");

    var web =
        new Chart(
            "web",
            ChartArgs.builder()
                .chart("../chart")
                .namespace(namespace)
                .createNamespace(true)
                .values(Map.of("replicas", 2, "image", config.require("image")))
                .build());

    var metadata =
        ObjectMetaArgs.builder()
            .name("web")
            .namespace(namespace)
            .annotations(Map.of("davit.dev/wait-for", "condition=DisruptionAllowed"))
            .build();
    var pods =
        LabelSelectorArgs.builder()
            .matchLabels(Map.of("app.kubernetes.io/instance", "web"))
            .build();
    var spec = PodDisruptionBudgetSpecArgs.builder().minAvailable(1).selector(pods).build();
    var budget =
        new PodDisruptionBudget(
            "budget",
            PodDisruptionBudgetArgs.builder().metadata(metadata).spec(spec).build(),
            CustomResourceOptions.builder().dependsOn(web).build());

    context.export("notes", web.notes());
    context.export(
        "disruptionsAllowed", budget.status().applyValue(status -> status.disruptionsAllowed()));
  }
}
