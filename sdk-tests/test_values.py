"""Values from files mean what they mean to Helm; typed values keep their type on the way through an engine."""

import json

from harness.charts import config_map

FILE = """
file:
  number: 1000000
  enabled: yes
  keys: {y: 2}
"""
DEFAULTS = {"removed": "default", "unset": None, "list": [1, 2], "map": {"kept": 1}, "text": "default"}
SUBCHART = {
    "charts/sub/Chart.yaml": {"apiVersion": "v2", "name": "sub", "version": "1.0.0"},
    "charts/sub/values.yaml": {"removed": "default", "kept": "default"},
    "charts/sub/templates/values.yaml": config_map("sub", values='{{ omit .Values "global" | toJson }}'),
}
EMPTIES = {"removed": None, "list": [], "map": {}, "text": "", "holes": [None, {}], "sub": {"removed": None}}


def test_numbers_booleans_nulls_and_empty_lists(tool, chart, kube, cli, tmp_path):
    app = chart(
        config_map(
            "scalars",
            fileNumber="{{ .Values.file.number }}",
            fileFlag="{{ .Values.file.enabled }}",
            fileKeys="{{ toJson .Values.file.keys }}",
            typedNumber="{{ .Values.typed.number }}",
            typedFraction="{{ .Values.typed.fraction }}",
            typedTexts="{{ toJson .Values.typed.texts }}",
        ),
        config_map("empties", values='{{ omit .Values "file" "typed" | toJson }}'),
        values=DEFAULTS,
        files=SUBCHART,
    )
    file = tmp_path / "values.yaml"
    file.write_text(FILE)
    typed = {"number": 1000000, "fraction": 0.5, "texts": {"y": "on", "mode": "0755"}}

    up = tool.up(app, {"typed": typed} | EMPTIES, valuesFiles=[file])

    assert kube.get("configmap/scalars")["data"] == {
        "fileNumber": "1e+06",
        "fileFlag": "true",
        "fileKeys": '{"true":2}',
        "typedNumber": "1000000",
        "typedFraction": "0.5",
        "typedTexts": '{"mode":"0755","y":"on"}',
    }
    up.says("1e+06", "boolean")

    same = tmp_path / "same.json"
    same.write_text(json.dumps({"typed": typed} | EMPTIES))
    helms = cli.helm("template", "rel", app, "--values", file, "--values", same).objects()
    for name in ("empties", "sub"):
        assert kube.get(f"configmap/{name}")["data"] == helms[name]["data"]
    assert helms["sub"]["data"] == {"values": '{"kept":"default"}'}
    assert tool.settled()
