"""Objects that a Pulumi program declares itself: their outputs, their waits, and importing them."""

import base64
import json
import textwrap

import pytest

from harness.charts import annotated, config_map, crd, deployment, gated, manifest, secret, service
from harness.pulumi_tool import STATE_FILE, name_of

PRELUDE = """
def declare(token, name, inputs, **options):
    outputs = dict.fromkeys(["metadata", "spec", "status", "uid", "data", "otherFields"])
    return pulumi.CustomResource(f"davit:{token}", name, outputs | inputs, pulumi.ResourceOptions(**options))

def tell(label, output):
    pulumi.export(label, output.apply(lambda value: print(f"{label} is {value}.") or value))
"""
CONFIG_MAP, SECRET, SERVICE = "core/v1:ConfigMap", "core/v1:Secret", "core/v1:Service"
DEPLOYMENT, CUSTOM = "apps/v1:Deployment", "index:CustomResource"
CRD = "apiextensions.k8s.io/v1:CustomResourceDefinition"


def write(pulumi, *parts):
    pulumi.program("\n".join(textwrap.dedent(part) for part in (PRELUDE, *parts)))


def placed(target, kube):
    return target | {"metadata": target["metadata"] | {"namespace": kube.namespace}}


def importing(token, target, kube):
    name = target["metadata"]["name"]
    return f"declare({token!r}, {name!r}, {placed(target, kube)}, import_='{kube.namespace}/{name}')"


def operations(pulumi):
    """What the latest command did to each object, leaving out those that stayed the same."""
    steps = [event["metadata"] for event in pulumi.events("resourcePreEvent")]
    return {name_of(step): step["op"] for step in steps if step["type"].startswith("davit:") and step["op"] != "same"}


def test_objects_wait_in_turn_and_return_what_the_cluster_made_of_them(pulumi, kube, request):
    group = f"{kube.unique('objects')}.example.com"
    request.addfinalizer(lambda: kube("delete", "crd", f"widgets.{group}", "--wait=false", "--ignore-not-found"))

    def program(mode):
        return f"""
            here = {{"namespace": {kube.namespace!r}}}
            password = pulumi.Output.secret("given-as-a-secret")
            front = declare({SERVICE!r}, "front", {{"metadata": here, "spec": {service("web")["spec"]}}})
            data = {{"host": front.spec["clusterIP"], "mode": {mode!r}}}
            settings = declare({CONFIG_MAP!r}, "settings", {{"metadata": here, "immutable": True, "data": data}})
            declare({SECRET!r}, "login", {{"metadata": here, "stringData": {{"key": "written-in-the-clear"}}}})

            spec = {deployment("web")["spec"]}
            spec["template"]["spec"]["containers"][0]["env"] = [{{"name": "PASSWORD", "value": password}}]
            web = declare({DEPLOYMENT!r}, "web", {{"metadata": here, "spec": spec}}, depends_on=[settings])

            kind = declare({CRD!r}, "kind", {crd(group, "Widget", n="number")})
            widget = {{"apiVersion": "{group}/v1", "kind": "Widget", "metadata": here}}
            declare({CUSTOM!r}, "one", widget | {{"spec": {{"n": web.status["readyReplicas"]}}}}, depends_on=[kind])

            tell("name", front.metadata.apply(lambda metadata: metadata["name"]))
            tell("selector", front.spec["selector"]["app"])
            tell("address", front.spec["clusterIP"])
            tell("uid", front.uid)
        """

    write(pulumi, program("fast"))
    pulumi.limit_parallelism(1)

    preview = pulumi.preview().says("name is front.", "selector is web.").output
    assert "address is" not in preview
    assert "uid is" not in preview

    first = pulumi.up()
    front = kube.get("service/front")
    first.says(f"address is {front['spec']['clusterIP']}.", f"uid is {front['metadata']['uid']}.")
    assert kube.get("configmap/settings")["data"]["host"] == front["spec"]["clusterIP"]
    assert kube.get(f"widgets.{group}/one")["spec"] == {"n": 1}
    assert pulumi.resources()["one"]["id"] == f"{group}/v1:Widget:{kube.namespace}/one"
    for hidden in ["given-as-a-secret", "written-in-the-clear"]:
        for spelling in [hidden, base64.b64encode(hidden.encode()).decode()]:
            assert spelling not in preview + first.output + pulumi.state()

    before = kube.uids("configmap/settings")
    write(pulumi, program("slow"))
    pulumi.up()
    assert set(operations(pulumi)) == {"settings"}
    assert kube.uids("configmap/settings") != before
    assert kube.get("configmap/settings")["data"]["mode"] == "slow"

    pulumi.destroy()
    assert kube.names("configmaps,secrets,services,deployments") == set()


def test_a_failed_wait_is_tried_again_and_an_earlier_state_shows_no_change(pulumi, kube):
    settings = placed(gated(config_map("settings", mode="fast")), kube)
    limit = "pulumi.CustomTimeouts(create='3s')"
    write(pulumi, f"declare({CONFIG_MAP!r}, 'settings', {settings}, custom_timeouts={limit})")
    pulumi.try_up().failed(f"ConfigMap {kube.namespace}/settings")

    kube.release("configmap/settings")
    pulumi.up()
    assert operations(pulumi) == {"settings": "update"}

    # Version 0.1.0 stored only these outputs.
    state = json.loads(pulumi.state())
    stored = state["checkpoint"]["latest"]["resources"][-1]
    stored["outputs"] = {"metadata": settings["metadata"], "status": None, "receipt": stored["outputs"]["receipt"]}
    (pulumi.folder / STATE_FILE).write_text(json.dumps(state))
    pulumi.preview()
    assert operations(pulumi) == {}


def test_imported_objects_are_left_alone_until_they_change(pulumi, kube):
    web, front = deployment("web", replicas=0), service("front")
    web["spec"]["template"]["spec"]["containers"][0]["resources"] = {"limits": {"cpu": "0.5"}}
    for target in [
        web,
        front,
        config_map("settings", kept="1", dropped="2", undeclared="3"),
        secret("theirs", key="k"),
    ]:
        kube.create(target)
    version = kube.get("service/front")["metadata"]["resourceVersion"]

    def declare(**data):
        write(
            pulumi,
            importing(DEPLOYMENT, web, kube),
            importing(SERVICE, front, kube),
            importing(CONFIG_MAP, config_map("settings", **data), kube),
            f"pulumi.export('data', declare({SECRET!r}, 'theirs', {{}}, id='{kube.namespace}/theirs').data)",
        )

    declare(kept="1", dropped="2")
    pulumi.up()
    assert operations(pulumi) == {"web": "import", "front": "import", "settings": "import", "theirs": "read"}
    assert "ciphertext" in pulumi.resources()["test-test"]["outputs"]["data"]

    # Pulumi 3.125 stores the program's inputs. Later engines store the imported ones, and then drop the rest.
    left_alone = {} if "undeclared" in pulumi.resources()["settings"]["inputs"]["data"] else {"undeclared": "3"}

    kube.patch("deployment/web", {"spec": {"template": {"spec": {"terminationGracePeriodSeconds": 9}}}})
    pulumi.refresh()
    assert "inputs" not in pulumi.resources()["theirs"]
    assert pulumi.resources()["web"]["outputs"]["drift"] == ["spec.template.spec.terminationGracePeriodSeconds"]

    del web["spec"]["template"]["spec"]["containers"][0]["readinessProbe"]
    declare(kept="1")
    pulumi.up()
    assert operations(pulumi) == {"web": "update", "settings": "update", "theirs": "read"}
    assert kube.get("configmap/settings")["data"] == {"kept": "1"} | left_alone
    pods = kube.get("deployment/web")["spec"]["template"]["spec"]
    assert pods["terminationGracePeriodSeconds"] == 1
    assert "readinessProbe" not in pods["containers"][0]
    assert kube.get("service/front")["metadata"]["resourceVersion"] == version

    pulumi.destroy()
    assert kube.names("configmaps,secrets,services,deployments") == {"theirs"}


def test_the_import_command_stores_what_the_author_wrote(pulumi, kube):
    role = placed(manifest("rbac.authorization.k8s.io/v1", "Role", "app:reader"), kube)
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    web = placed(deployment("web", replicas=0), kube)
    for target in [role | {"rules": rules}, web]:
        kube("apply", "--filename=-", stdin=json.dumps(target))
    resources = [
        {"type": f"davit:{DEPLOYMENT}", "name": "web", "id": f"{kube.namespace}/web"},
        {"type": f"davit:{CUSTOM}", "name": "role", "id": f"{role['apiVersion']}:Role:{kube.namespace}/app:reader"},
    ]
    (pulumi.folder / "import.json").write_text(json.dumps({"resources": resources}))

    flags = ["--file=import.json", "--yes", "--skip-preview", "--generate-code=false"]
    pulumi.run(*pulumi.command("import", *flags)).succeeded()

    assert pulumi.resources()["web"]["inputs"] == web
    assert pulumi.resources()["role"]["inputs"] == role | {"otherFields": {"rules": rules}}


@pytest.mark.parametrize(
    ("token", "maker"), [(SECRET, ["apply"]), (SECRET, ["create", "--field-manager=helm"]), (CUSTOM, ["create"])]
)
def test_an_import_neither_shows_nor_loses_a_secrets_data(pulumi, kube, token, maker):
    data = {"password": "planted-first", "other": "planted-second"}
    copies = {"example.com/copy": "was planted-first", "kapp.k14s.io/original": "planted-older"}
    kube(*maker, "--filename=-", stdin=json.dumps(annotated(secret("login", **data), copies | {"team": "shop"})))
    # The first six bytes of each value, in base64.
    forbidden = ["planted", base64.b64encode(b"plante").decode()]

    def check(run):
        assert [leak for leak in forbidden if leak in run.output + pulumi.state()] == [], run.output

    kind = "v1:Secret:" if token == CUSTOM else ""
    command = pulumi.command("import", f"davit:{token}", "login", f"{kind}{kube.namespace}/login", "--yes", "--diff")
    check(pulumi.run(*command, "--protect=false").succeeded().says("import pulumi_davit", "not among the imported"))

    inputs = {name: value for name, value in pulumi.resources()["login"]["inputs"].items() if name != "__cluster"}
    assert inputs["metadata"]["annotations"] == {"team": "shop"}
    write(pulumi, f"declare({token!r}, 'login', {inputs})")
    pulumi.flags.append("--diff")
    check(pulumi.up())
    assert operations(pulumi) == {}

    kube.patch("secret/login", {"stringData": {"other": "planted-third"}})
    check(pulumi.refresh())
    write(pulumi, f"declare({token!r}, 'login', {annotated(inputs, {'team': 'billing'})})")
    check(pulumi.up())
    assert operations(pulumi) == {"login": "update"}
    assert kube.secret("login") == data | {"other": "planted-third"}
    assert copies.items() <= kube.get("secret/login")["metadata"]["annotations"].items()


@pytest.mark.parametrize(
    "maker", [["apply"], ["create", "--field-manager=helm"], ["apply", "--server-side", "--field-manager=davit"]]
)
def test_an_import_neither_shows_nor_loses_a_containers_variables(pulumi, kube, maker):
    web, env = deployment("web", replicas=0), [{"name": "DB_PASSWORD", "value": "planted-word"}]
    web["spec"]["template"]["spec"]["containers"][0]["env"] = env
    kube(*maker, "--filename=-", stdin=json.dumps(web))

    command = pulumi.command("import", f"davit:{DEPLOYMENT}", "web", f"{kube.namespace}/web", "--yes", "--diff")
    run = pulumi.run(*command, "--protect=false").succeeded().says("not among the imported")
    assert "planted" not in run.output + pulumi.state()

    inputs = {name: value for name, value in pulumi.resources()["web"]["inputs"].items() if name != "__cluster"}
    for tag in ("2", "1"):
        inputs["spec"]["template"]["spec"]["containers"][0]["image"] = f"local/busybox:{tag}"
        write(pulumi, f"declare({DEPLOYMENT!r}, 'web', {inputs})")
        assert "planted" not in pulumi.up().output + pulumi.state()
        assert kube.get("deployment/web")["spec"]["template"]["spec"]["containers"][0]["env"] == env


def test_the_import_option_compares_a_secrets_data_without_showing_it(pulumi, kube):
    kube.create(secret("login", password="planted-live"))
    pulumi.flags.append("--diff")

    write(pulumi, importing(SECRET, secret("login", password="planted-other"), kube))
    differing = pulumi.try_preview().output
    write(pulumi, importing(SECRET, secret("login", password="planted-live"), kube))
    shown = differing + pulumi.up().output + pulumi.state()

    assert operations(pulumi) == {"login": "import"}
    assert "planted" not in shown
    assert base64.b64encode(b"plante").decode() not in shown
    assert pulumi.settled()


def test_a_releases_object_is_imported_only_by_adopting_it(pulumi, kube):
    settings = config_map("settings", mode="fast")
    held = {"meta.helm.sh/release-name": "other", "meta.helm.sh/release-namespace": kube.namespace}
    kube.create(annotated(settings, held))

    write(pulumi, importing(CONFIG_MAP, settings, kube))
    pulumi.try_up().failed(f"belongs to release {kube.namespace}/other", "davit.dev/adopt")

    write(pulumi, importing(CONFIG_MAP, annotated(settings, {"davit.dev/adopt": "true"}), kube))
    pulumi.up()
    pulumi.up()
    assert set(kube.get("configmap/settings")["metadata"]["annotations"]) == {
        "davit.dev/adopt",
        "davit.dev/digest",
        "davit.dev/owner",
    }
