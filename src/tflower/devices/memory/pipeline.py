"""The passes that make a microcontroller's arena smaller."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from tflower.backends.tflite.flex import CUSTOM
from tflower.devices.memory import ordering, overhead, tiling
from tflower.devices.memory.formulas import FORMULAS
from tflower.devices.memory.lifetimes import kernels
from tflower.devices.memory.plan import THOROUGH, Plan, plan_of, store
from tflower.devices.profiles.pipeline import profiles
from tflower.devices.profiles.profile import objection_of
from tflower.dialects import tfl
from tflower.ir.core import Op
from tflower.ir.pass_manager import Pass, with_options
from tflower.ir.rewrite import RuleSet
from tflower.ir.symbols import entry_functions
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.registry import SIMPLIFICATIONS
from tflower.passes.simplify import simplify_with

_KNOWN_CUSTOM_OPS = ("TFLite_Detection_PostProcess",)


@dataclass
class Findings:
    """What the passes leave for the report."""

    plan: Plan | None = None
    tiled: tiling.Tiled = tiling.NOTHING


def can_be_changed(module: Op) -> bool:
    """A custom op may rely on the plan that came with it, and blockwise scales go by number."""
    return not any(
        (op.name == CUSTOM and op.attrs["custom_code"] not in _KNOWN_CUSTOM_OPS)
        or any(tfl.record_of(x).get("scale_tensors") for x in op.results)
        for op in module.walk()
    )


def _acceptor(oldest_runtime: str) -> Callable[[Op], bool]:
    chosen = profiles("micro", oldest_runtime or None)
    return lambda op: not any(objection_of(profile.objection, op) for profile in chosen)


def shorten_formulas(module: Op) -> None:
    """Spells float formulas with fewer tf ops, for a microcontroller."""
    simplify_with(module, RuleSet(SIMPLIFICATIONS, FORMULAS), TfBuilder)


def cut_overhead(module: Op, *, oldest_runtime: str = "") -> None:
    """Gives ops the forms for which LiteRT for Microcontrollers keeps the least."""
    overhead.rewrite(entry_functions(module)[0], _acceptor(oldest_runtime))


def order_for_memory(module: Op) -> None:
    """Reorders ops, where that makes a microcontroller's arena smaller."""
    for block in (block for op in entry_functions(module)[0].walk() for block in op.blocks):
        if (order := ordering.leanest_order(block)) != kernels(block):
            before, old = plan_of(module).rank, list(block)[:-1]
            ordering.arrange(block, order)
            if plan_of(module).rank >= before:
                ordering.arrange(block, old)


def tile_layers(
    module: Op, findings: Findings | None = None, *, oldest_runtime: str = "", max_arena: int = 0
) -> None:
    """Computes wide layers a band of rows at a time, where that makes the arena smaller."""
    (findings or Findings()).tiled = tiling.tile(module, _acceptor(oldest_runtime), max_arena)


def plan_memory(module: Op, findings: Findings | None = None) -> None:
    """Stores the offset of each tensor in a microcontroller's arena."""
    store(module, plan := plan_of(module, THOROUGH))
    (findings or Findings()).plan = plan


def passes(oldest_runtime: str, max_arena: int, findings: Findings) -> list[Pass]:
    """Those on the finished tfl ops. None changes a result."""
    release = {"oldest_runtime": oldest_runtime}
    return [
        with_options(cut_overhead, **release),
        order_for_memory,
        with_options(tile_layers, findings=findings, max_arena=max_arena, **release),
        with_options(plan_memory, findings=findings),
    ]


ALL_PASSES: list[Pass] = [
    shorten_formulas,
    cut_overhead,
    order_for_memory,
    tile_layers,
    plan_memory,
]
