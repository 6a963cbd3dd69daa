// Runs the TypeScript example through the Automation API, which needs no language host. The tests copy this file next to it.

import { LocalWorkspace } from "@pulumi/pulumi/automation";

async function drive(verb: string, flags: string[]): Promise<unknown> {
  // Loading the example declares its resources, and its exports are the stack's outputs.
  const program = async () => require("./index");
  const stack = await LocalWorkspace.selectStack({ stackName: "dev", projectName: "demo", program }, { workDir: "." });
  const onOutput = (text: string) => process.stdout.write(text);
  switch (verb) {
    case "preview":
      return stack.preview({ onOutput, expectNoChanges: flags.includes("--expect-no-changes") });
    case "up":
      return stack.up({ onOutput });
    case "destroy":
      return stack.destroy({ onOutput });
    default:
      throw new Error(`${verb} is not preview, up or destroy`);
  }
}

drive(process.argv[2], process.argv.slice(3)).catch((error) => {
  console.error(error);
  process.exit(1);
});
