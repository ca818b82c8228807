"""For each of `convert`'s targets: its own `OPTIONS`, and the `summary` of its report."""

from __future__ import annotations

import importlib
import pkgutil
from types import ModuleType
from typing import TYPE_CHECKING, cast

import click

if TYPE_CHECKING:
    from tflower.conversion.request import Target

TARGETS: dict[str, ModuleType] = {
    module.name.replace("_", "-"): importlib.import_module(f"{__name__}.{module.name}")
    for module in pkgutil.iter_modules(__path__)
}


def target_for(out: str) -> Target:
    """By the longest ending, so that `.stablehlo.mlir` wins over `.mlir`."""
    targets = {ending: name for name, target in TARGETS.items() for ending in target.ENDINGS}
    if not (endings := [ending for ending in targets if out.lower().endswith(ending)]):
        choices = "|".join(TARGETS)
        raise click.UsageError(f"the name '{out}' does not tell the format, so say --to {choices}")
    return cast("Target", targets[max(endings, key=len)])
