"""What a pod prints of the Secrets that it references stays out of errors, also if they are not the release's."""

import json
from pathlib import Path

import pytest
import yaml

from harness.charts import IDLE, deployment, hook, job, secret
from harness.tool import DAVIT

pytestmark = pytest.mark.real_pods

TELL = """
echo "password $PW of $URL"
echo "decoded $(echo "$URL" | sed 's/.*app://; s/@.*//; s/%40/@/'), header $(printf 'app:%s' "$PW" | base64)"
echo "file $(sed -n 's/.*word: //p' /config/app.yaml) for host shop-db"
cat /config/app.yaml
printf '%01990d %s\\n' 0 "$PW"
echo "farewell $PW" >/dev/termination-log
"""
ONE_OBJECT = """
    resource "davit_object" "it" {
      manifest = local.manifest
    }
"""


@pytest.fixture
def with_secrets(kube):
    kube.create(secret("by-key", pw="planted-by-key"))
    kube.create(secret("whole", URL="postgres://app:planted%40url@shop-db/app"))
    kube.create(secret("mounted", **{"app.yaml": "host: shop-db\npassword: planted in a file\n"}))

    def add(workload):
        pods = workload["spec"]["template"]["spec"]
        pods["volumes"] = [{"name": "config", "projected": {"sources": [{"secret": {"name": "mounted"}}]}}]
        pods["containers"][0] |= {
            "env": [{"name": "PW", "valueFrom": {"secretKeyRef": {"name": "by-key", "key": "pw"}}}],
            "envFrom": [{"secretRef": {"name": "whole"}}, {"secretRef": {"name": "absent", "optional": True}}],
            "volumeMounts": [{"name": "config", "mountPath": "/config"}],
        }
        return workload

    return add


def test_a_hooks_log_and_last_words_hide_them(tool, chart, with_secrets):
    app = chart(hook("pre-install", with_secrets(job("migrate", TELL + "exit 1"))))

    failure = tool.try_up(app).failed("password [secret] of", "file [secret] for host shop-db", "farewell [secret]")

    assert "planted" not in failure.output
    assert "planted" not in tool.state()


def test_events_and_the_status_command_hide_them(terraform, chart, kube, with_secrets):
    probed = deployment("probed", IDLE, probe='echo "refused $PW"; false')
    crashing = deployment("crashing", 'echo "farewell $PW" >/dev/termination-log; exit 1')

    failure = terraform.try_up(chart(with_secrets(probed), with_secrets(crashing)), timeout=15)
    status = terraform.run(str(DAVIT), "status", "rel", f"--namespace={kube.namespace}")

    assert "planted" not in failure.failed("refused [secret]", "farewell [secret]").output
    assert "planted" not in status.says("farewell [secret]").output


def test_a_log_is_withheld_from_a_user_who_may_not_read_them(terraform, chart, kube, tmp_path):
    kube.create(secret("theirs", PW="planted-unread"))
    work = job("work", 'echo "$PW" | tee /dev/termination-log; exit 1')
    work["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"secretRef": {"name": "theirs"}}]
    kube("create", "serviceaccount", "tenant")
    kube("create", "role", "tenant", "--verb=*", "--resource=pods,pods/log,jobs,events")
    kube("create", "rolebinding", "tenant", "--role=tenant", f"--serviceaccount={kube.namespace}:tenant")
    config = yaml.safe_load(Path(terraform.env["KUBECONFIG"]).read_text())
    config["users"][0]["user"] = {"token": kube("create", "token", "tenant").strip()}
    (tmp_path / "tenant").write_text(json.dumps(config))
    terraform.env["KUBECONFIG"] = str(tmp_path / "tenant")
    work["metadata"]["namespace"] = kube.namespace
    terraform.program(ONE_OBJECT, manifest=json.dumps(work))

    failure = terraform.try_up().failed("exited with code 1", "may quote Secret theirs", "kubectl logs")

    assert "planted" not in failure.output
