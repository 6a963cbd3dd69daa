"""Plain manifests and kustomizations in place of a chart."""

import base64

import yaml

from harness.charts import config_map, crd, manifest, secret

PASSWORD = "hunter2-hunter2"


def write(file, *documents):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(yaml.safe_dump_all(documents))


def test_an_overlay_with_a_crd_installs_upgrades_and_prunes(tool, kube, tmp_path, request):
    group, base, overlay = f"{kube.unique('overlay')}.example.com", tmp_path / "base", tmp_path / "overlay"
    request.addfinalizer(lambda: kube("delete", "crd", f"widgets.{group}", "--wait=false", "--ignore-not-found"))
    widgets = [manifest(f"{group}/v1", "Widget", name, spec={"size": 1}) for name in ("one", "two")]
    write(base / "kustomization.yaml", {"resources": ["widgets.yaml", "crd.yaml"]})
    write(base / "crd.yaml", crd(group, "Widget", size="integer"))

    def up(size, *objects):
        write(base / "widgets.yaml", *objects)
        patch = yaml.safe_dump(widgets[0] | {"spec": {"size": size}})
        generated = {"name": "login", "literals": [f"password={PASSWORD}-{size}"]}
        kustomization = {"resources": ["../base"], "patches": [{"patch": patch}], "secretGenerator": [generated]}
        write(overlay / "kustomization.yaml", kustomization)
        output = tool.up(overlay).output
        password = f"{PASSWORD}-{size}"
        assert PASSWORD not in output + tool.state()
        assert base64.b64encode(password.encode()).decode() not in output + tool.state()
        logins = [name for name in kube.names("secrets") if name.startswith("login-")]
        assert [kube.secret(name) for name in logins] == [{"password": password}]
        return {widget["metadata"]["name"]: widget["spec"]["size"] for widget in kube.all(f"widgets.{group}")}

    assert up(2, *widgets) == {"one": 2, "two": 1}
    assert up(3, widgets[0]) == {"one": 3}
    assert tool.settled()


def test_a_saved_plan_is_pinned_to_a_secret_and_an_empty_folder_prunes_nothing(terraform, kube, tmp_path):
    file = tmp_path / "manifests/app.yaml"
    write(file, config_map("page", text="{{ no template }}"), secret("login", password="first"))
    terraform.up(file.parent)
    assert kube.get("configmap/page")["data"] == {"text": "{{ no template }}"}

    write(file, secret("login", password="planned"))
    terraform.run(*terraform.command("plan", "-out=saved")).succeeded()
    write(file, secret("login", password="edited"))
    terraform.run(*terraform.command("apply", "saved")).failed("source_digests")

    file.unlink()
    terraform.try_up().failed("neither a chart nor any Kubernetes object")
    assert kube.secret("login") == {"password": "first"}
    assert kube.find("configmap/page")


def test_kustomize_fails_without_showing_a_literal(cli, tmp_path):
    write(tmp_path / "app/kustomization.yaml", {"secretGenerator": [{"name": "login", "literals": [PASSWORD]}]})

    assert PASSWORD not in cli.template(tmp_path / "app").failed("kustomize", "expected key=value").output
