"""Turns a compiled ReduceDataset into a loop on the host around a call that XLA can compile."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from tflower.analysis.nesting import ops_named
from tflower.dialects.tf import IF, WHILE
from tflower.ir import types
from tflower.ir.attributes import ShapeAttr, SymbolRef, symbols_in
from tflower.ir.core import Op, Value
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import op_error
from tflower.ir.symbols import FUNCTION, symbol_table
from tflower.ir.types import TensorType
from tflower.ops.control.control_flow import region
from tflower.ops.core.builder import TfBuilder
from tflower.tfcompat.bridge.markers import COMPILE_DEVICE_TYPE

_ITERATOR, _OPTIONAL = TensorType((), types.resource), TensorType((), types.variant)
_BOOLEAN = TensorType((), types.i1)
_CONTROL_FLOW = {"is_stateless": False, "_lower_using_switch_merge": True}


@named_pass("tf-decompose-reduce-dataset")
def decompose_reduce_dataset(module: Op) -> None:
    """Replace each ReduceDataset that is marked for compilation with an iterator and a loop."""
    symbols = symbol_table(module)
    for op in ops_named(module, "tf.ReduceDataset"):
        if COMPILE_DEVICE_TYPE in op.attrs:
            _decompose(op, _reducer(op, symbols))


def _reducer(op: Op, symbols: Mapping[str, Op]) -> Op:
    name = symbols_in(op.attrs["f"])[0]
    if (function := symbols.get(name)) is None or function.name != FUNCTION:
        raise op_error(op, f"refers to '{name}', which is no function of the module")
    type = function.attrs["function_type"]
    if len(type.inputs) < len(op.operands) or len(type.results) != len(op.results):
        raise op_error(op, f"needs '{name}' to map a state, an element and captures to a state")
    return function


def _decompose(op: Op, function: Op) -> None:
    tf, (dataset, *initial), count = TfBuilder.preceding(op), op.operands, len(op.results)
    inputs = function.attrs["function_type"].inputs
    element_types = inputs[count : len(inputs) - len(initial) + count]
    layout = {
        "output_shapes": tuple(ShapeAttr(type.shape) for type in element_types),
        "output_types": tuple(type.dtype for type in element_types),
    }
    iterator = tf.create("tf.AnonymousIteratorV3", (), [_ITERATOR], dict(layout)).result
    tf.create("tf.MakeIterator", [dataset, iterator])
    # The state may change its shape as far as the function's type allows.
    carried = [_BOOLEAN, *inputs[:count], *(x.type.erased for x in initial[count:])]

    def step(body: TfBuilder, goes_on: Value, *operands: Value) -> list[Value]:
        state, captured = operands[:count], operands[count:]
        following = body.create(
            "tf.IteratorGetNextAsOptional", [iterator], [_OPTIONAL], dict(layout)
        )
        has_value = body.create("tf.OptionalHasValue", following.results, [_BOOLEAN]).result

        def reduce(then: TfBuilder) -> Sequence[Value]:
            element = then.create("tf.OptionalGetValue", following.results, element_types).results
            attrs = op.pick("device", COMPILE_DEVICE_TYPE)
            attrs["callee"] = SymbolRef(function.attrs["sym_name"])
            results = function.attrs["function_type"].results
            return then.create("func.call", [*state, *element, *captured], results, attrs).results

        branches = [region(body, (), reduce), region(body, (), lambda otherwise: state)]
        chosen = body.create(IF, [has_value], inputs[:count], dict(_CONTROL_FLOW), branches)
        return [has_value, *chosen.results, *captured]

    regions = [region(tf, carried, lambda _, goes_on, *rest: [goes_on]), region(tf, carried, step)]
    attrs = _CONTROL_FLOW | {"parallel_iterations": 10}
    loop = tf.create(WHILE, [tf.const(np.True_), *initial], carried, attrs, regions)
    op.replace_with(loop.results[1 : count + 1])
