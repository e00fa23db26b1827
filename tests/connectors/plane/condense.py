"""Makes the shipped catalogue from the full one: `python -m tests.plane.condense catalog-v2.json`."""

import json
import sys
from pathlib import Path

from tests.support.needs import ROOT

SHIPPED = ROOT / "board_mcp/connectors/plane/catalogue.json"


def kind_of(parameter):
    if isinstance(parameter, str):
        parameter = (
            {"type": "array", "items": parameter[:-2]} if parameter.endswith("[]") else {"type": parameter}
        )
    if parameter["type"] == "array":
        choices = parameter.get("enum") and {"type": "string", "enum": parameter["enum"]}
        return [kind_of(choices or parameter.get("items", "any"))]
    if "enum" in parameter:
        return ["=", parameter["type"], *parameter["enum"]]
    return shape_of(parameter["fields"]) if "fields" in parameter else parameter["type"]


def shape_of(parameters):
    return {
        name + "!" * (isinstance(parameter, dict) and parameter.get("required", False)): kind_of(parameter)
        for name, parameter in parameters.items()
    }


def condensed(full):
    shapes = {"{}": 0}

    def dumped(value):
        return json.dumps(value, separators=(",", ":"))

    def entry(method):
        places = [
            shapes.setdefault(dumped(shape_of(method.get(part, {}))), len(shapes))
            for part in ("query", "body")
        ]
        caveat = "sdk_only" if method.get("sdk_only") else ",".join(method.get("body_disputed", ()))
        return [method["verb"], method["path"].removeprefix("/api/v2/"), *places, method["returns"], caveat]

    resources = ",\n".join(
        f"{dumped(name)}:{dumped({verb: entry(method) for verb, method in resource['methods'].items()})}"
        for name, resource in full["resources"].items()
    )
    source = dumped(f"{full['source']} The SDK is copyright 2025 Plane Software, Inc.")
    return (
        f'{{"source":{source},\n"resources":{{\n{resources}\n}},\n"shapes":[\n'
        + ",\n".join(shapes)
        + "\n]}\n"
    )


if __name__ == "__main__":
    SHIPPED.write_text(condensed(json.loads(Path(sys.argv[1]).read_text())))
