"""A generated value stays with its field, and follows the cluster where the chart says so."""

from harness.charts import deployment, secret
from harness.helm import Helm

LOOKED_UP = """
{{- $live := lookup "v1" "Secret" .Release.Namespace "db" }}
{{- $password := dig "data" "password" (randAlphaNum 16 | b64enc) $live | b64dec }}
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData: {password: {{ quote $password }}, url: "db://app:{{ $password }}@db"}
"""

HASHED = """
{{- $password := randAlphaNum 16 | sha256sum | trunc 20 }}
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData: {password: {{ quote $password }}, url: "db://app:{{ $password }}@{{ .Values.host }}"}
"""


def test_a_password_that_the_chart_looks_up_follows_the_cluster(tool, chart, kube):
    tool.up(chart(LOOKED_UP))
    kube.patch("secret/db", {"stringData": {"password": "rotated"}})

    tool.up()

    assert kube.secret("db") == {"password": "rotated", "url": "db://app:rotated@db"}
    assert tool.settled()


def test_a_revision_restarts_the_pods_and_only_regenerate_renews_the_password(tool, chart, kube):
    web = deployment("web", replicas=0)
    web["spec"]["template"]["metadata"]["annotations"] = {"restart": "at-{{ randAlphaNum 8 }}"}
    app = chart(web, secret("db", password="pw-{{ randAlphaNum 16 }}"))

    def live():
        return kube.secret("db"), kube.get("deployment/web")["spec"]["template"]

    tool.up(app, regenerate="march")
    password, pods = live()
    tool.up(app)
    assert live() == (password, pods)

    tool.up(app, {"unrelated": 1})
    assert live()[0] == password
    assert live()[1] != pods
    assert tool.settled()

    tool.preview(app, regenerate="april").says("renewed", "/data/password of Secret")
    tool.up()
    assert kube.secret("db") != password


def test_a_hashed_password_of_a_helm_release_stays_the_same_in_a_url(terraform, cli, chart, kube):
    app = chart(HASHED, values={"host": "one"})
    Helm(cli, kube, 4)("install", app)
    password = kube.secret("db")["password"]
    terraform.up(app, adopt=True)

    terraform.up(app, {"host": "two"})

    assert kube.secret("db") == {"password": password, "url": f"db://app:{password}@two"}
    assert terraform.settled()
