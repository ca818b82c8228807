"""Copies constants into the functions that are called with them, where rewrites can see them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from tflower.backends.tflite.builtins import quantization_of
from tflower.dialects import tfl
from tflower.ir.attributes import attribute_key
from tflower.ir.core import Block, Op, Value
from tflower.ir.named_passes import named_pass
from tflower.ir.symbols import functions, referenced_symbols
from tflower.ir.types import TensorType, i32, i64


def _is_fixed(op: Op) -> bool:
    """Sparse weights count too, or a rewrite would take them for a plain argument."""
    return op.info.constant or (op.name == tfl.TENSOR and not tfl.is_state(op.result))


def _is_setting(value: Value) -> bool:
    """Axes, sizes and quantized biases, as against weights."""
    return value.dtype is i32 or (value.dtype is i64 and not quantization_of(value))


@named_pass("tfl-fold-constants-to-subgraph")
def fold_constants_in(module: Op, *, fold_all_constants: bool = False) -> None:
    """Copy integer constants, or all constants, into the functions that are called with them."""
    callees = {function.attrs["sym_name"]: function for function in functions(module)}
    # A function with two callers may be given another value by each.
    callers = Counter(referenced_symbols(module))
    fixed = (op for op in module.walk() if _is_fixed(op) and isinstance(op.result.type, TensorType))
    for op in (op for op in fixed if fold_all_constants or _is_setting(op.result)):
        for call, position in op.result.uses:
            name = call.attrs["callee"].name if call.name == "func.call" else ""
            if name in callees and callers[name] == 1:
                body = callees[name].body
                body.arguments[position].replace_uses(body.insert(op.clone({}), body.first).result)


def gather_constants(block: Block) -> None:
    """At its start, once each. None leaves its block, since a subgraph captures nothing."""
    seen: dict[Hashable, Op] = {}
    for op in list(filter(_is_fixed, block)):
        twin = seen.setdefault((op.name, attribute_key(op.attrs), op.result.type), op)
        if twin is not op:
            op.replace_with(twin.results)
        elif op.previous and not _is_fixed(op.previous):
            block.insert(op.detach(), block.first)
