"""From the main function of a StableHLO module to a function of tf ops."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.dialects.tf import WHILE
from tflower.frontends.stablehlo.reading import TOKEN, Main
from tflower.ir.core import Block, Op, Value, captured_values
from tflower.ir.diagnostics import Error, error
from tflower.ir.rewrite import RuleSet
from tflower.ir.symbols import new_function, new_module
from tflower.ir.types import QuantizedType, TensorType
from tflower.ops.control.loops import blocks
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.registry import SIMPLIFICATIONS
from tflower.ops.stablehlo import families as _rules  # noqa: F401
from tflower.ops.stablehlo.families.assertions import equal_sizes
from tflower.ops.stablehlo.patterns import RAISINGS
from tflower.ops.stablehlo.rules import Importer
from tflower.passes import raising as _raisings  # noqa: F401
from tflower.passes.prune import remove_dead_ops
from tflower.passes.raising.scans import turn_forwards
from tflower.passes.raising.unit_axes import UNIT_AXES, USUAL_AXES
from tflower.passes.simplify import simplify_with


def import_main(main: Main, outputs: Sequence[Value], platform: int = 0) -> Op:
    """A function of `main.inputs`, alone in a module. Raises for every op that it cannot import."""
    for name, x in (*main.inputs.items(), *main.outputs.items()):
        is_plain = isinstance(x.type, TensorType) and not isinstance(x.type.element, QuantizedType)
        if not is_plain or not x.has_rank or x.dtype.numpy.hasobject:
            message = f"'{name}' is a {x.type}, and not a tensor of plain numbers and known rank"
            raise error("unsupported-signature", message, main.function.location)
    tf = Importer.starting(body := Block())
    given = {x: body.add_argument(x.type.erased) for x in main.inputs.values()}
    share_sizes(equal_sizes(main.function.body), given)
    for x in main.function.body.arguments:
        if x not in given:
            given[x] = tf.const(0) if x.type is TOKEN else tf.const(platform, x.dtype)
    results = tf.run(main.function.body, [given[x] for x in main.function.body.arguments], outputs)
    if tf.refusals:
        raise Error(*tf.refusals)
    module = new_module()
    function = module.body.insert(new_function("main", body, results))
    remove_dead_ops(module)
    simplify_with(module, RuleSet(SIMPLIFICATIONS, RAISINGS), TfBuilder)
    if [loop for loop in body.walk() if loop.name == WHILE and turn_forwards(loop)]:
        simplify_with(module, RuleSet(SIMPLIFICATIONS, RAISINGS), TfBuilder)
    if any(x.rank > USUAL_AXES for op in body.walk() if op.name == "tf.Einsum" for x in op.results):
        simplify_with(module, RuleSet(SIMPLIFICATIONS, RAISINGS, UNIT_AXES), TfBuilder)
    remove_dead_ops(module)
    for op in (op for op in body.walk() if op.regions):
        _hold_shapes(op)
    for op in body.walk():
        # What StableHLO promised of unknown sizes would not survive a copy, so no pass may see it.
        for x in (*op.results, *(y for region in op.regions for y in region.blocks[0].arguments)):
            x.type, x.partial = x.type.erased, None
        op.is_settled = False
    return function


def _hold_shapes(op: Op) -> None:
    """Shows that a loop keeps its shapes, and that branches agree on theirs.

    JAX may compute a size by another formula than a shape rule does. Idle reshapes go later.
    """
    ends = [region.blocks[0].terminator for region in op.regions[op.name == WHILE :]]
    outer = {x.shape: x for x in captured_values(op)}
    for index in (result.index for result in op.results if not result.is_static):
        alike = (outer.get(end.operands[index].shape) for end in ends)
        like = (
            blocks(op)[1].arguments[index] if op.name == WHILE else next(filter(None, alike), None)
        )
        for end in ends if like else ():
            tf = TfBuilder.preceding(end)
            end.set_operand(index, tf.Reshape(end.operands[index], tf.Shape(like)))


def share_sizes(
    pairs: Sequence[tuple[tuple[Value, int], tuple[Value, int]]], given: dict[Value, Value]
) -> None:
    """Gives sizes that must be equal one identity, in the values given for their tensors."""
    for pair in pairs:
        if all(x in given and given[x].has_rank and given[x].rank == x.rank for x, _ in pair):
            old, new = (given[x].shape[axis] for x, axis in pair)
            for x in given.values() if not any(isinstance(n, int) for n in (old, new)) else ():
                if x.has_rank:
                    x.type = x.tensor_type.with_shape(new if n == old else n for n in x.shape)
