"""From simplified tf ops to graphs of one-op islands, in forms that TensorFlow's kernels run."""

from __future__ import annotations

from tflower.backends.tensorflow.compiled_ops import compile_xla_only_ops
from tflower.backends.tensorflow.kernel_forms import use_kernel_forms
from tflower.backends.tensorflow.lite_ops import refuse_lite_ops
from tflower.ir.core import Op
from tflower.ir.pass_manager import Before, Pass, check_order
from tflower.ir.symbols import functions
from tflower.passes.control_flow.to_functional import regions_to_functional
from tflower.passes.executor.break_up_islands import break_up_islands
from tflower.passes.executor.from_functional import functional_to_executor
from tflower.passes.merge_batch_norms import merge_batch_norms

_STALE = ("device", "_class", "_output_shapes", "_xla_propagate_compile_time_consts")


def clear_placement(module: Op) -> None:
    """The devices of training, and the nodes that an op was placed beside, may be gone."""
    for op in (op for function in functions(module) for op in function.body.walk()):
        for name in _STALE:
            op.attrs.pop(name, None)


def forget_facts(module: Op) -> None:
    """As a copy does, so that the graph is the same whether or not verification needed one."""
    for op in module.walk():
        for value in (*op.results, *(x for block in op.blocks for x in block.arguments)):
            value.type, value.partial, value.origin = value.type.erased, None, None


OPTIMIZATIONS: list[Pass] = [merge_batch_norms, use_kernel_forms, compile_xla_only_ops]
"""They run on the module itself, since a copy forgets which unknown sizes are equal."""
TO_GRAPHS: list[Pass] = [
    refuse_lite_ops,
    regions_to_functional,
    clear_placement,
    functional_to_executor,
    break_up_islands,
]

ORDER = [
    Before(merge_batch_norms, use_kernel_forms, "simplifying would undo the kernels' forms"),
    Before(regions_to_functional, functional_to_executor, "the new functions need graphs too"),
    Before(functional_to_executor, break_up_islands, "it makes the islands"),
]

check_order([*OPTIMIZATIONS, *TO_GRAPHS], ORDER)
