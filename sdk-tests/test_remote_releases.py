"""Releases of charts that an engine has to download."""

import shutil

from harness.archives import package
from harness.charts import config_map, hook, secret
from harness.tool import Secret
from harness.web import BASIC, PASSWORD, USERNAME


def test_a_new_token_changes_nothing_and_destroy_needs_no_registry(tool, chart, kube, start_registry, tmp_path):
    registry = start_registry("token")
    registry.push(package(chart(config_map("settings", key="value"), hook("pre-delete", secret("farewell")))))
    cache = tmp_path / "cache"
    tool.env["DAVIT_CACHE_DIR"] = str(cache)

    def up_with_new_token():
        token = registry.tokens.issue()
        up = tool.up(f"{registry.url}/app", version="1.0.0", auth={"token": Secret(token), "plainHttp": True})
        assert token not in up.output
        shutil.rmtree(cache)
        outputs = tool.outputs()
        return outputs["revision"], outputs["resources"], kube.get("configmap/settings")

    first = up_with_new_token()
    assert up_with_new_token() == first

    registry.stop()
    tool.refresh()
    tool.destroy()
    assert not kube.find("configmap/settings")
    assert kube.find("secret/farewell"), "the delete hook did not run"


def test_inputs_are_enough_with_a_broken_helm_configuration(tool, kube, start_repository, archive, authority, tmp_path):
    repository = start_repository(authority, mutual=True)
    repository.publish(archive("1.0.0"), archive("2.0.0"))
    repository.demands = BASIC
    auth = {
        "username": USERNAME,
        "password": Secret(PASSWORD),
        "caCertificate": authority.root.certificate.read_text(),
        "clientCertificate": authority.client.certificate,
        "clientKey": Secret(authority.client.key.read_text()),
    }
    tool.up("app", repository=repository.url, version="^1", auth=auth)
    assert kube.get("configmap/app")["data"] == {"version": "1.0.0"}

    repository.publish(archive("1.2.0"))
    for path in (".config/helm/repositories.yaml", ".config/helm/registry/config.json", ".docker/config.json"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("{ broken: [")
    tool.up()

    assert kube.get("configmap/app")["data"] == {"version": "1.2.0"}
    outputs = tool.outputs()
    assert (outputs["chartVersion"], outputs["revision"]) == ("1.2.0", 2)
