"""tfl.custom_tf, which holds one op in a region so that no rewrite or folding touches it."""

from __future__ import annotations

from tflower.dialects.op_defs import op_def
from tflower.ir.core import Block, Op, Region
from tflower.ir.named_passes import named_pass
from tflower.ir.rewrite import Builder, enclose
from tflower.ir.symbols import functions

WRAPPER = "tfl.custom_tf"


@named_pass("tfl-raise-custom-ops")
def wrap_custom_ops(module: Op, *, test_raise_tf_targets: tuple[str, ...] = ()) -> None:
    """Wrap the ops named, or else those that TensorFlow does not define, in tfl.custom_tf."""
    for function in functions(module):
        for op in function.walk()[1:]:
            is_target = (
                op.name in test_raise_tf_targets if test_raise_tf_targets else _is_custom(op)
            )
            if is_target and not op.info.terminator and op.parent and op.parent.name != WRAPPER:
                _wrap(op)


def _is_custom(op: Op) -> bool:
    dialect, _, name = op.name.partition(".")
    return dialect == "tf" and not op.regions and name != "Yield" and op_def(name) is None


def _wrap(op: Op) -> None:
    body = Block(x.type for x in op.operands)
    results = [x.type for x in op.results]
    wrapper = Builder.preceding(op).create(
        WRAPPER, op.operands, results, dict(op.attrs), [Region(body)]
    )
    enclose(op, wrapper, "tfl.yield")
    op.set_operands(body.arguments)


def unwrap_custom_ops(function: Op) -> None:
    for wrapper in (op for op in function.walk() if op.name == WRAPPER):
        wrapper.replace_with(Builder.preceding(wrapper).copy_of(wrapper.body, wrapper.operands))
