"""From the main function of a StableHLO module to a function of tf ops."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.frontends.stablehlo import ops as _rules  # noqa: F401
from tflower.frontends.stablehlo import raising as _raisings  # noqa: F401
from tflower.frontends.stablehlo.ops.assertions import equal_sizes
from tflower.frontends.stablehlo.patterns import RAISINGS
from tflower.frontends.stablehlo.raising.unit_axes import UNIT_AXES, USUAL_AXES
from tflower.frontends.stablehlo.reading import TOKEN, Main
from tflower.frontends.stablehlo.rules import Importer
from tflower.ir.core import Block, Op, Value
from tflower.ir.diagnostics import Error, error
from tflower.ir.rewrite import RuleSet
from tflower.ir.symbols import new_function, new_module
from tflower.ir.types import QuantizedType, TensorType
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.registry import SIMPLIFICATIONS
from tflower.passes.prune import remove_dead_ops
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
    if any(x.rank > USUAL_AXES for op in body.walk() if op.name == "tf.Einsum" for x in op.results):
        simplify_with(module, RuleSet(SIMPLIFICATIONS, RAISINGS, UNIT_AXES), TfBuilder)
    remove_dead_ops(module)
    return function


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
