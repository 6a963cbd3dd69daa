"""The part that the tests' Pulumi programs share. It is copied next to each of them."""

import asyncio
import json
from pathlib import Path
from typing import Any

import pulumi
from pulumi.runtime.settings import SETTINGS

OUTPUTS = ["addresses", "appVersion", "chartVersion", "notes", "resources", "revision"]


def chart(resource_name: str = "rel", inputs: dict[str, Any] | None = None, **options: Any) -> pulumi.Resource:
    """Declares the test's chart and exports its outputs. `inputs` override the test's; the rest are options."""
    declared = json.loads(Path("inputs.json").read_text(), object_hook=untagged)
    properties = dict.fromkeys(OUTPUTS) | declared | (inputs or {})
    resource = pulumi.ComponentResource(
        "davit:index:Chart", resource_name, properties, pulumi.ResourceOptions(**options), remote=True
    )
    for output in OUTPUTS:
        pulumi.export(output, getattr(resource, output))
    return resource


def pace_the_sdk() -> None:
    """The SDK polls pending outputs with `sleep(0)`, which takes a whole core for as long as a chart is awaited."""
    sleep = asyncio.sleep

    async def paced(delay: float, result: Any = None) -> Any:
        is_idle = bool(SETTINGS.outputs) and not any(task.done() for task in list(SETTINGS.outputs))
        return await sleep(max(delay, 0.1) if is_idle else delay, result)

    asyncio.sleep = paced


def untagged(value: dict[str, Any]) -> object:
    match value:
        case {"$secret": inner}:
            return pulumi.Output.secret(inner)
        case {"$unknown": inner}:
            return pulumi.Output.from_input(pulumi.UNKNOWN if pulumi.runtime.is_dry_run() else inner)
    return value


pace_the_sdk()
