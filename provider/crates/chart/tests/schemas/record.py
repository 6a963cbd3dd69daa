"""Records in keywords.txt which arguments the `helm` on PATH takes for each keyword of each draft of JSON Schema.

The first line is the JSON list of the arguments. Each other line has a keyword, a `$schema`, and for each argument a
`+` if Helm takes it or a `-` if not. The keyword is in the schema of a value that is not set.
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path

DRAFTS = [f"http://json-schema.org/draft-0{number}/schema#" for number in (4, 6, 7)] + [
    f"https://json-schema.org/draft/{date}/schema" for date in ("2019-09", "2020-12")
]
KEYWORDS = """
    $anchor $comment $defs $dynamicAnchor $dynamicRef $id $recursiveAnchor $recursiveRef $ref $schema $vocabulary
    additionalItems additionalProperties allOf anyOf const contains contentEncoding contentMediaType contentSchema
    default definitions dependencies dependentRequired dependentSchemas deprecated description else enum examples
    exclusiveMaximum exclusiveMinimum format id if items maxContains maxItems maxLength maxProperties maximum
    minContains minItems minLength minProperties minimum multipleOf not nullable oneOf pattern patternProperties
    prefixItems properties propertyNames readOnly required then title type unevaluatedItems unevaluatedProperties
    uniqueItems writeOnly
"""
ARGUMENTS = """[
    null, true, 0, 2.0, -1, 0.5, "string", "_a", "a(", "#", "#/nothing", [], ["string"], ["a"], ["null", "null"],
    [true], [{}], [{"type": 1}], {}, {"type": 1}, {"a": true}, {"a": {}}, {"(": {}}, {"a": []}, {"a": ["b"]},
    {"$ref": "#/nothing"}, {"a": {"$ref": "#/nothing"}}
]"""


def write_chart(folder: Path) -> None:
    folder.mkdir(parents=True)
    (folder / "Chart.yaml").write_text(f"apiVersion: v2\nname: {folder.name}\nversion: 1.0.0\n")


def verdicts(draft: str, keywords: list[str], arguments: list[object]) -> list[str]:
    """Helm names each subchart whose schema it refuses, so one run judges all cases."""
    with tempfile.TemporaryDirectory() as folder:
        chart = Path(folder) / "all"
        write_chart(chart)
        for row, keyword in enumerate(keywords):
            for column, argument in enumerate(arguments):
                write_chart(subchart := chart / f"charts/case-{row}-{column}")
                schema = {"$schema": draft, "properties": {"unset": {keyword: argument}}}
                (subchart / "values.schema.json").write_text(json.dumps(schema))
        errors = subprocess.run(["helm", "template", chart], capture_output=True, text=True).stderr
    refused = set(re.findall(r"case-(\d+-\d+):\n", errors))
    return [
        "".join("-" if f"{row}-{column}" in refused else "+" for column in range(len(arguments)))
        for row in range(len(keywords))
    ]


def main() -> None:
    keywords, arguments = KEYWORDS.split(), json.loads(ARGUMENTS)
    rows = [
        f"{keyword:21} {draft:44} {row}"
        for draft in DRAFTS
        for keyword, row in zip(keywords, verdicts(draft, keywords, arguments), strict=True)
    ]
    Path(__file__).with_name("keywords.txt").write_text("\n".join([json.dumps(arguments), *sorted(rows), ""]))


if __name__ == "__main__":
    main()
