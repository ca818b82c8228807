"""`tflower.opt`"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tflower.ir.pass_manager import Pass
from tflower.tfcompat.opt.catalogue import parse_pipeline
from tflower.tfcompat.opt.driver import Driver, Optimized

if TYPE_CHECKING:
    from tflower.conversion.request import PassState


def opt(
    text: str,
    *passes: str | Pass,
    pass_states: Mapping[str, PassState] | None = None,
    generic: bool = False,
    locations: bool = False,
) -> Optimized:
    """Runs passes on MLIR text.

    Args:
        passes: Functions that change a module, and pipelines such as "inline,cse" or
            "tf-shape-inference{max-iterations=5}".
        pass_states: By a pass's name: "enabled", "disabled" or "fallback".
        generic: Prints every op in the generic form.
        locations: Prints each op's location.

    Raises:
        Error: The text is not valid, or a pass fails.
    """
    steps = [run for p in passes for run in (parse_pipeline(p) if isinstance(p, str) else [p])]
    driver = Driver(steps, pass_states or {}, generic=generic, locations=locations)
    return driver.transform(text, "<text>")
