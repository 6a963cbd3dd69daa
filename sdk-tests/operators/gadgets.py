"""An operator for the tests, made with kopf. Its handler works until the file that the spec names exists."""

import os
from pathlib import Path

import kopf

GROUP = os.environ["GADGET_GROUP"]


@kopf.on.create(GROUP, "gadgets")
@kopf.on.update(GROUP, "gadgets")
def build(spec: kopf.Spec, **_: object) -> None:
    if not Path(spec["part"]).exists():
        raise kopf.TemporaryError("the part has not arrived", delay=1)


@kopf.on.delete(GROUP, "gadgets")
def scrap(**_: object) -> None:
    """With this handler, kopf puts its finalizer on each object."""
