"""Loops and branches, and the ops that only pass values on."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from tflower.dialects.tf import WHILE
from tflower.ir.core import Block, Op, Unknown, Value
from tflower.ops.control.control_flow import build_case, build_if, region
from tflower.ops.core.builder import TfBuilder
from tflower.ops.stablehlo.rules import Imported, Importer, rule

_TUPLE = "tf.IdentityN"


@rule("while")
def loop(tf: Importer, op: Op, *initial: Value) -> Imported:
    """JAX carries weights and sizes through a loop. Here the regions use them from outside."""
    condition, body = (inner.blocks[0] for inner in op.regions)
    steps = zip(body.arguments, body.terminator.operands, strict=True)
    carried = [before.index for before, after in steps if before is not after]

    def state(changing: Sequence[Value]) -> list[Value]:
        return list((dict(enumerate(initial)) | dict(zip(carried, changing, strict=True))).values())

    def run(block: Block, wanted: Sequence[Value], inner: TfBuilder, *given: Value) -> list[Value]:
        return tf.within(inner.block).run(block, state(given), wanted)

    types = [initial[index].type for index in carried]
    following = [body.terminator.operands[index] for index in carried]
    regions = [
        region(tf, types, functools.partial(run, condition, condition.terminator.operands)),
        region(tf, types, functools.partial(run, body, following)),
    ]
    starts = [initial[index] for index in carried]
    return state(tf.create(WHILE, starts, types, {"is_stateless": False}, regions).results)


@rule("if", "case")
def choose(tf: Importer, op: Op, selector: Value) -> Imported:
    """An index out of range chooses the last branch. One that is never taken is not imported."""
    blocks, is_if = [inner.blocks[0] for inner in op.regions], op.name == "stablehlo.if"
    if selector.constant is not None or len(blocks) == 1:
        index = -1 if len(blocks) == 1 else int(not selector.item()) if is_if else selector.item()
        return tf.run(blocks[index if 0 <= index < len(blocks) else -1], ())

    def run(block: Block, inner: TfBuilder) -> list[Value]:
        return tf.within(inner.block).run(block, ())

    branches = [functools.partial(run, block) for block in blocks]
    cast = selector.producer("tf.Cast")
    if is_if:
        chosen = build_if(tf, selector, *branches)
    elif len(blocks) == 2 and cast and cast.operands[0].dtype.numpy.kind == "b":
        chosen = build_if(tf, cast.operands[0], branches[1], branches[0])
    else:
        chosen = build_case(tf, selector, branches)
    # Unlike those of tf ops, the branches agree on every size.
    for result, first in zip(chosen.results, chosen.body.terminator.operands, strict=True):
        result.type = first.type
    return chosen.results


@rule(
    "optimization_barrier", "@Sharding", "@annotate_device_placement", "@LayoutConstraint",
    "@xla.sdy.FuncResultSharding", "sdy.sharding_constraint", "sdy.reshard", "tensor.cast",
    broadcasts=True,
)  # fmt: skip
def forward(tf: Importer, op: Op, *operands: Value) -> Imported:
    return operands


@rule("create_token", "after_all")
def token(tf: Importer, op: Op, *operands: Value) -> Imported:
    """Tokens order effects, and no op that has one can be imported."""
    return tf.const(0)


@rule("tuple")
def make_tuple(tf: Importer, op: Op, *operands: Value) -> Imported:
    return tf.create(_TUPLE, operands, [x.type for x in operands]).results[:1] or tf.const(0)


@rule("get_tuple_element")
def tuple_element(tf: Importer, op: Op, elements: Value) -> Imported:
    if (made := elements.producer(_TUPLE)) is None:
        raise Unknown("its tuple comes from a loop, a branch or a custom call")
    return made.operands[op.attrs["index"]]
