"""Runs an import rule for a tf op that only wraps a StableHLO op, as XlaDot does."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from tflower.dialects.stablehlo import RETURN
from tflower.dialects.stablehlo_syntax import enum
from tflower.ir import types
from tflower.ir.attributes import Attributes
from tflower.ir.core import Block, Op, Region, Unknown, Value, erase_dead
from tflower.ir.symbols import callee_of
from tflower.ir.types import ScalarType, TensorType, Type
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.identity import FORWARDING
from tflower.ops.stablehlo import families as _rules  # noqa: F401
from tflower.ops.stablehlo.families.binary import ARITHMETIC, COMPARISONS
from tflower.ops.stablehlo.rules import MALFORMED, Importer

_Twin = tuple[str, Attributes]
# The rules find the meaning of a region by these. Any other op is applied as it is.
_TWINS: dict[str, _Twin] = {
    **{
        f"tf.{spelling}": (name, {})
        for name in ("add", "subtract", "multiply", "maximum", "minimum", "and", "or")
        for spelling in ARITHMETIC[name][: 2 if name in ("and", "or") else 1]
    },
    **{
        f"tf.{spelling}": ("compare", {"comparison_direction": enum("comparison_direction", way)})
        for way, spelling in COMPARISONS.items()
    },
    "tf.Add": ("add", {}),
    "tf.LogicalNot": ("not", {}),
    "tf.Select": ("select", {}),
    "tf.SelectV2": ("select", {}),
}
_MAY_BE_IDLE = ("tf.BroadcastTo", "tf.Cast", "tf.EnsureShape", "tf.Reshape", "tf.Squeeze")
_MOST_OPS = 10_000


def imported(
    tf: TfBuilder,
    name: str,
    operands: Sequence[Value],
    result_types: Sequence[Type],
    attrs: Attributes,
    regions: Sequence[Region],
) -> Sequence[Value]:
    """The tf ops that such a StableHLO op would be imported as."""
    importer = Importer.starting(tf.block)
    importer.before, importer.location, importer.created = tf.before, tf.location, tf.created
    stand_ins = Block(x.type for x in operands).arguments
    op = Op(f"stablehlo.{name}", stand_ins, result_types, attrs, regions, tf.location)
    try:
        return importer.import_op(op, list(operands))
    except MALFORMED as fault:
        raise Unknown(f"it is malformed: {fault}") from None


def _on_scalars(dtypes: Sequence[ScalarType], body: Callable[..., Sequence[Value]]) -> Region:
    tf = TfBuilder(block := Block(TensorType((), dtype) for dtype in dtypes))
    tf.create(RETURN, body(tf, *block.arguments))
    erase_dead(block)
    return Region(block)


def ascending(dtypes: Sequence[ScalarType]) -> Region:
    """A comparator by the first tensor, with -0 before 0 and NaNs at the ends."""

    def compare(tf: TfBuilder, *pairs: Value) -> list[Value]:
        attrs = _TWINS["tf.Less"][1] | {"compare_type": enum("comparison_type", "TOTALORDER")}
        return tf.create("stablehlo.compare", pairs[:2], [TensorType((), types.i1)], attrs).results

    return _on_scalars([dtype for dtype in dtypes for _ in range(2)], compare)


def region_of(function: Op, symbols: Mapping[str, Op]) -> Region:
    """From a function of tf ops on scalars, with its calls inlined."""

    def copy(tf: TfBuilder, body: Block, given: Sequence[Value], calls: list[Op]) -> list[Value]:
        values = dict(zip(body.arguments, given, strict=True))
        for op in (op for op in body if op.results):
            if op.regions or len(tf.created) > _MOST_OPS:
                raise Unknown("its function is more than a little arithmetic on scalars")
            operands = [values[x] for x in op.operands]
            if op.info.callee:
                results = copy(tf, callee_of(op, symbols, calls).body, operands, [op, *calls])
            else:
                results = _copy_of(tf, op, operands)
            values.update(zip(op.results, results, strict=True))
        return [values[x] for x in body.terminator.operands]

    dtypes = [x.dtype for x in function.body.arguments]
    try:
        return _on_scalars(dtypes, lambda tf, *given: copy(tf, function.body, given, []))
    except MALFORMED:
        raise Unknown("its function does not work on scalars") from None


def _copy_of(tf: TfBuilder, op: Op, operands: list[Value]) -> list[Value]:
    if op.name in FORWARDING:
        return operands
    if (constant := op.results[0].constant) is not None:
        return [tf.const(constant)]
    results = tf.rebuild(op, *operands)
    if op.name in _MAY_BE_IDLE and results[0].type == operands[0].type:
        return operands[:1]
    if op.name in _TWINS and results[0].constant is None:
        name, attrs = _TWINS[op.name]
        return tf.create(f"stablehlo.{name}", operands, [results[0].type], dict(attrs)).results
    return results
