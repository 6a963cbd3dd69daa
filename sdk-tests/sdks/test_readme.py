"""The README's TypeScript program passes the type check and installs its chart."""

import os
import shutil

from test_examples import CURRENT, DRIVERS, NODE, Example

from harness.manual import README, blocks, copy_chart, in_namespace


def test_the_readmes_typescript(tmp_path, env, kube, monkeypatch):
    monkeypatch.setenv("PATH", str(NODE), prepend=os.pathsep)
    project = Example("typescript", tmp_path, env, CURRENT / "bin/pulumi")
    (program,) = blocks(README, "typescript")
    (project.folder / "index.ts").write_text(in_namespace(program, kube.namespace))
    copy_chart(project.folder / "chart")
    shutil.copy(DRIVERS / "driver.ts", project.folder)
    project.driver = [str(NODE / "node"), "bin/driver.js"]
    project.build("npm", "install", "--prefer-offline", "--no-audit", "--no-fund")
    project.build("node_modules/.bin/tsc", "--strict")

    project.cli("stack", "init", "dev")
    project.drive("up")

    assert kube.get("deployment/web")["status"]["readyReplicas"] == 2
    project.cli("stack", "output", "notes").says("port-forward service/web")
