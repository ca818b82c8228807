"""What must hold once the bridge has run."""

from __future__ import annotations

from tflower.analysis.nesting import ops_named
from tflower.dialects.tf_device import LAUNCH
from tflower.ir.core import Op
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import refuse_ops
from tflower.ir.symbols import functions
from tflower.passes.casts import dialect_of
from tflower.tfcompat.bridge.markers import OUTSIDE_COMPILATION, is_marked_for_host

_DIALECTS = ("tf", "tf_device", "func", "builtin")
_STILL_MARKED = (
    f"has outside compilation attribute {OUTSIDE_COMPILATION} which is not allowed after clustering"
)


@named_pass("verify-no-outside-compilation-markers")
def verify_launches_unmarked(module: Op) -> None:
    """Fail if an op in a launch is still marked for outside compilation."""
    marked = (op for x in ops_named(module, LAUNCH) for op in x.walk() if is_marked_for_host(op))
    refuse_ops((op, _STILL_MARKED) for op in dict.fromkeys(marked))


@named_pass("verify-clustering-pass")
def verify_clustering(module: Op) -> None:
    """Fail if a function has a marked op, or one that is neither tf nor tf_device."""
    faults = []
    for op in (op for function in functions(module) for op in function.walk()):
        if (dialect := dialect_of(op)) not in _DIALECTS:
            faults.append((op, f"is in dialect {dialect} not in tf functional dialect"))
        elif is_marked_for_host(op):
            faults.append((op, _STILL_MARKED))
    refuse_ops(faults)
