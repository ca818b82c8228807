"""Variables that all replicas share are read once before them, and written once after."""

from __future__ import annotations

from tflower.analysis.nesting import enclosing, ops_named
from tflower.dialects.tf_device import REPLICATE
from tflower.dialects.tf_executor import inputs_of
from tflower.ir.core import Op, Value, captured_values
from tflower.ir.named_passes import named_pass
from tflower.ir.symbols import FUNCTION, argument_attrs
from tflower.passes.device_regions import move_before
from tflower.passes.resources.accesses import ASSIGN, READ
from tflower.passes.signatures import add_result, add_yielded
from tflower.tfcompat.bridge.markers import device_type


@named_pass("tf-hoist-broadcast-read")
def hoist_broadcast_reads(module: Op) -> None:
    """Move a replicate's first reads of variables that are on the CPU out of it."""
    for replicate in ops_named(module, REPLICATE):
        touched: set[Value] = set()
        for op in replicate.body:
            if op.name != READ:
                touched.update(inputs_of(op))
            elif op.operands[0] not in touched and _is_on_cpu(op.operands[0], replicate):
                move_before([op], replicate)


def _is_on_cpu(handle: Value, user: Op) -> bool:
    function = enclosing(user, FUNCTION)
    if function is None or handle.block is not function.body:
        return False
    return device_type(argument_attrs(function)[handle.index].get("tf.device", "")) == "CPU"


@named_pass("tf-hoist-replicate-invariant-resource-writes")
def hoist_invariant_writes(module: Op) -> None:
    """Move a replicate's last write of each shared variable after it, with replica 0's value."""
    for replicate in ops_named(module, REPLICATE):
        shared, touched = set(captured_values(replicate)), set[Value]()
        for op in reversed(list(replicate.body)):
            handle = op.operands[0] if op.name == ASSIGN else None
            is_last_use = handle in shared and handle not in touched
            touched.update(inputs_of(op))
            if is_last_use:
                _write_after(op, replicate)


def _write_after(write: Op, replicate: Op) -> None:
    value = write.operands[1]
    add_yielded(replicate.body, value)
    by_replica = [add_result(replicate, value.type) for _ in range(replicate.attrs["n"])]
    write.set_operand(1, by_replica[0])
    assert replicate.next is not None
    move_before([write], replicate.next)
