"""The STABLEHLO_* builtins. Each is spelled as its StableHLO op, and imported by that op's rule."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tflower.backends.tflite.builtins import quantization_of
from tflower.backends.tflite.options import is_option
from tflower.dialects import tfl
from tflower.dialects.stablehlo import CONSTANT, RETURN
from tflower.dialects.stablehlo_syntax import conv_numbers, enum, numbers
from tflower.formats.flatbuffer import enum_names
from tflower.frontends.tflite.raising.rules import raising
from tflower.ir import types
from tflower.ir.attributes import Attributes
from tflower.ir.core import Block, Op, Region, Unknown, Value
from tflower.ir.dims import ANY
from tflower.ir.types import ScalarType, TensorType
from tflower.ops.core.builder import TfBuilder
from tflower.ops.stablehlo.rules import Importer

_PREFIX = "tfl.stablehlo_"
_PLAIN = """abs add and broadcast_in_dim cbrt clamp compare concatenate convert convolution cosine
    divide dot_general dynamic_slice dynamic_update_slice exponential floor gather iota log logistic
    maximum minimum multiply negate or pad power remainder reshape rsqrt select shift_left slice
    subtract tanh transpose""".split()
_SHAPED_BY_RESULT = ("broadcast_in_dim", "iota", "reshape")
# A converter may have lowered the ops of such a function, as it did the rest.
_IN_BODIES = {
    "add": "add", "logical_and": "and", "logical_not": "not", "logical_or": "or",
    "maximum": "maximum", "minimum": "minimum", "mul": "multiply", "neg": "negate", "abs": "abs",
    "select": "select", "select_v2": "select", "sub": "subtract",
}  # fmt: skip
_DIRECTIONS = {
    "equal": "EQ", "not_equal": "NE", "less": "LT", "less_equal": "LE", "greater": "GT",
    "greater_equal": "GE",
}  # fmt: skip
_WINDOW_FUNCTIONS = {
    "ADD": "add", "MUL": "multiply", "MINIMUM": "minimum", "MAXIMUM": "maximum", "ALL": "and",
    "ANY": "or",
}  # fmt: skip


def imported(
    tf: TfBuilder,
    name: str,
    operands: Sequence[Value],
    results: Sequence[TensorType],
    attrs: Attributes,
    body: Block | None = None,
) -> list[Value]:
    """Adds the tf ops for one StableHLO op."""
    from tflower.ops.stablehlo import families as _rules  # noqa: F401

    block, regions = Block(x.type.erased for x in operands), [Region(body)] if body else []
    twin = Op(f"stablehlo.{name}", block.arguments, results, attrs, regions, tf.location)
    block.insert(Op(RETURN, block.insert(twin).results))
    importer, mark = Importer.starting(tf.block), tf.block.insert(Op(RETURN), tf.before)
    importer.before = tf.before
    values = importer.run(block, operands)
    new: list[Op] = []
    while (op := (new[-1] if new else mark).next) is not None and op is not tf.before:
        new.append(op)
    # Unused ops include the broadcasts that no op needed whole, which may be huge.
    for op in reversed([mark, *new]):
        if importer.refusals or not any(x.uses or x in values for x in op.results):
            op.erase()
    for refusal in importer.refusals:
        raise (Unknown if refusal.code == "unsupported-op" else ValueError)(refusal.message)
    tf.created += (op for op in new if op.block)
    return values


@raising(*(f"stablehlo_{name}" for name in _PLAIN), *(x.removeprefix("tfl.") for x in tfl.BODIES))
def stablehlo_op(tf: TfBuilder, *given: Value, op: Op) -> list[Value]:
    """The rules may need the sizes that the file states, which a loop may have hidden."""
    name, attrs = op.name.removeprefix(_PREFIX), _attributes(op)
    operands = [
        tf.reshape(x, stated.shape) if stated.is_static and not x.is_static else x
        for x, stated in zip(given, op.operands, strict=True)
    ]
    results = [TensorType(None, _real_dtype(x)) for x in op.results]
    if name in _SHAPED_BY_RESULT:
        results = [results[0].with_shape(op.result.tensor_type.erased.shape or ())]
    elif name == "reduce_window":
        results = [type.with_shape([ANY] * operands[0].rank) for type in results]

    def import_op(*operands: Value) -> list[Value]:
        body = (
            _scalar_function(tfl.callee(op, tfl.BODIES[op.name]).body)
            if op.name in tfl.BODIES
            else None
        )
        return imported(tf, name, operands, results, attrs, body)

    return _scatter(tf, op, operands, import_op) if name == "scatter" else import_op(*operands)


def require_whole_loop(loop: Op, condition: Op, body: Op) -> None:
    """TensorFlow's exporter writes tensor 0 for whatever a region uses from outside it.

    That leaves a constant unused or a counter compared with itself. It also gives a loop that holds
    another region the subgraph of that one.
    """
    carried = [x.dtype for x in loop.operands]
    is_misnumbered = any([x.dtype for x in f.body.arguments] != carried for f in (condition, body))
    spare = (op.result for op in loop.block or () if op.name == tfl.TENSOR and not op.result.uses)
    tests = (op for op in condition.body if op.name == "tfl.stablehlo_compare")
    if (
        is_misnumbered
        or any("data" in tfl.record_of(x) for x in spare)
        or any(op.operands[0] is op.operands[1] for op in tests)
    ):
        raise Unknown(
            "its exporter lost the constants or the body of this loop; convert the source model"
        )


def _real_dtype(x: Value) -> ScalarType:
    return types.f32 if quantization_of(x) else x.dtype


def _attributes(op: Op) -> Attributes:
    """Most options are named as the attributes are. A file may leave out an empty list."""
    options: dict[str, Any] = {name: x for name, x in op.attrs.items() if is_option(name)}

    def fields(names: str) -> dict[str, Any]:
        found = {name: options.get(name, ()) for name in names.split()}
        return {k: int(x) if isinstance(x, int) else list(map(int, x)) for k, x in found.items()}

    def layout(side: str, first: str, second: str) -> list[int]:
        names = f"{side}_{first}_dimension {side}_{second}_dimension {side}_spatial_dimensions"
        one, other, space = fields(names).values()
        return [one, other, *space]

    match op.name.removeprefix(_PREFIX):
        case "compare":
            direction = enum_names("StablehloComparisonDirection")[options["comparison_direction"]]
            kind = enum_names("StablehloComparisonType")[options.get("compare_type", 0)]
            return _comparison(direction[-2:], kind.endswith("TOTAL_ORDER"))
        case "convolution":
            options["dimension_numbers"] = conv_numbers(
                layout("input", "batch", "feature"),
                layout("kernel", "input_feature", "output_feature"),
                layout("output", "batch", "feature"),
            )
        case "dot_general":
            names = "lhs_batching_dimensions rhs_batching_dimensions"
            names += " lhs_contracting_dimensions rhs_contracting_dimensions"
            options["dot_dimension_numbers"] = numbers("dot", **fields(names))
        case "gather":
            names = "offset_dims collapsed_slice_dims start_index_map index_vector_dim"
            options["dimension_numbers"] = numbers("gather", **fields(names))
        case "scatter":
            names = "update_window_dims inserted_window_dims scatter_dims_to_operand_dims"
            found = fields(f"{names} index_vector_dim")
            options["scatter_dimension_numbers"] = numbers("scatter", **found)
    return options


def _comparison(direction: str, is_total: bool = False) -> Attributes:
    return {
        "comparison_direction": enum("comparison_direction", direction),
        "compare_type": enum("comparison_type", "TOTALORDER" if is_total else "NOTYPE"),
    }


def _scalar_function(source: Block) -> Block:
    def scalar(x: Value) -> TensorType:
        return TensorType((), _real_dtype(x))

    body = Block(map(scalar, source.arguments))
    values = dict(zip(source.arguments, body.arguments, strict=True))
    for op in list(source)[:-1]:
        own, attrs = op.name.removeprefix("tfl."), {}
        if op.name == tfl.TENSOR and not op.result.uses:
            continue
        if op.info.constant and not quantization_of(op.result):
            name, attrs = CONSTANT, {"value": op.result.constant}
        elif own.removeprefix("stablehlo_") in _PLAIN and op.name.startswith(_PREFIX):
            name, attrs = own.replace("_", ".", 1), _attributes(op)
        elif own in _DIRECTIONS:
            name, attrs = "stablehlo.compare", _comparison(_DIRECTIONS[own])
        elif own in _IN_BODIES and op.attrs.get(tfl.ACTIVATION, "NONE") == "NONE":
            name = f"stablehlo.{_IN_BODIES[own]}"
        else:
            raise Unknown(f"its function of scalars has {op.name}")
        operands = [values[x] for x in op.operands]
        values[op.result] = body.insert(Op(name, operands, [scalar(op.result)], attrs)).result
    body.insert(Op(RETURN, [values[x] for x in source.terminator.operands]))
    return body


def _scatter(
    tf: TfBuilder, op: Op, operands: list[Value], import_op: Callable[..., list[Value]]
) -> list[Value]:
    """XLA drops a window that sticks out, and LiteRT only the part that does. Margins hold that."""
    count, indexed = len(op.results), op.attrs.get("scatter_dims_to_operand_dims", ())
    tensors, indices, updates = operands[:count], operands[count], operands[count + 1 :]
    rank, inserted = tensors[0].rank, op.attrs.get("inserted_window_dims", ())
    kept = (axis for axis in range(rank) if axis not in inserted)
    windows = dict(zip(kept, op.attrs.get("update_window_dims", ()), strict=True))
    margins = [
        max(updates[0].size_of(windows[axis]) - 1, 0) if axis in indexed and axis in windows else 0
        for axis in range(rank)
    ]
    if not any(margins):
        return import_op(*operands)
    later_axes = indices.rank - 1 - op.attrs["index_vector_dim"]
    shifts = tf.const([margins[axis] for axis in indexed], types.i64)
    shifts = tf.Reshape(shifts, [-1] + [1] * later_axes if later_axes >= 0 else [])
    wider = (tf.Pad(x, [[margin, margin] for margin in margins]) for x in tensors)
    results = import_op(*wider, tf.AddV2(tf.cast(indices, types.i64), shifts), *updates)
    return [tf.Slice(y, margins, tf.sizes(tensors[0])) for y in results]


@raising("dilate")
def dilate(tf: TfBuilder, x: Value, dilations: Value, filler: Value) -> list[Value]:
    attrs = dict.fromkeys(["edge_padding_low", "edge_padding_high"], (0,) * x.rank)
    attrs["interior_padding"] = tuple(step - 1 for step in dilations.ints())
    return imported(tf, "pad", [x, tf.reshape(filler, ())], [TensorType(None, x.dtype)], attrs)


@raising("reduce_window")
def reduce_window(
    tf: TfBuilder, x: Value, start: Value, *settings: Value, reduce_function: int
) -> list[Value]:
    names = ("window_dimensions", "window_strides", "window_dilations")
    attrs = {name: tuple(setting.ints()) for name, setting in zip(names, settings, strict=True)}
    combiner = _WINDOW_FUNCTIONS[enum_names("ReduceWindowFunction")[reduce_function]]
    body = Block([scalar := TensorType((), x.dtype)] * 2)
    body.insert(
        Op(RETURN, body.insert(Op(f"stablehlo.{combiner}", body.arguments, [scalar])).results)
    )
    operands, result = [x, tf.reshape(start, ())], scalar.with_shape([ANY] * x.rank)
    return imported(tf, "reduce_window", operands, [result], attrs, body)
