"""Moves reads of variables before a computation and writes after it, innermost control flow first.

Before: cluster { %x = Read(%v); Assign(%v, f(%x)) }
After:  %x = Read(%v); %y = cluster { return f(%x) }; Assign(%v, %y)
"""

from __future__ import annotations

from tflower.analysis.resource_aliases import BRANCHING, resource_name
from tflower.dialects.tf import WHILE
from tflower.dialects.tf_device import CLUSTER
from tflower.ir.core import Block, Op
from tflower.ir.diagnostics import error
from tflower.ir.named_passes import named_pass
from tflower.ir.symbols import functions
from tflower.ops.core.builder import TfBuilder
from tflower.passes.resources.accesses import ASSIGN, forward_stores
from tflower.passes.resources.callees import Callees
from tflower.passes.resources.handles import forward_captures, forward_handles
from tflower.passes.resources.out_of_functions import FunctionLifter
from tflower.passes.resources.out_of_regions import lift_out_of_regions
from tflower.passes.signatures import replace_loosely


@named_pass("tf-resource-op-lifting")
def lift_resource_ops(module: Op) -> None:
    """Move the reads and writes of variables out of each tf_device.cluster."""
    lifter = _Lifter(module, variables_are_initialized=True)
    clusters = [op for op in module.walk() if op.name == CLUSTER]
    for cluster in clusters:
        forward_handles(lifter.callees, cluster.body)
        forward_captures(cluster)
    for cluster in clusters:
        lifter.lift_within(cluster.body)
        lift_out_of_regions(lifter.callees, cluster)


@named_pass("tf-resource-op-lifting-for-main-function")
def lift_resource_ops_in_main(module: Op) -> None:
    """Move the reads and writes of variables out of the control flow and the calls of @main."""
    for function in functions(module):
        if function.attrs["sym_name"] == "main":
            lift_out_of_control_flow(module, function)


def lift_out_of_control_flow(module: Op, function: Op) -> None:
    if (count := len(function.regions[0].blocks)) != 1:
        message = f"variables are lifted only in a function of one block, not {count}"
        raise error("unliftable-resource", message, function.location)
    lifter = _Lifter(module, variables_are_initialized=False)
    forward_handles(lifter.callees, function.body)
    lifter.lift_within(function.body)


class _Lifter:
    def __init__(self, module: Op, *, variables_are_initialized: bool) -> None:
        self.callees = Callees(module)
        self._functions = FunctionLifter(self.callees)
        self._variables_are_initialized = variables_are_initialized

    def lift_within(self, block: Block) -> None:
        """Afterwards the block's own ops do whatever reads and writes could be lifted."""
        for op in list(block):
            if op.name == "tf.VarIsInitializedOp" and self._variables_are_initialized:
                replace_loosely(op, [TfBuilder.preceding(op).const(True)])
            elif op.name in (*BRANCHING, WHILE, CLUSTER):
                for inner in op.blocks:
                    self.lift_within(inner)
                lift_out_of_regions(self.callees, op)
            elif entered := self.callees.enter(op, _Lifter, self.lift_within):
                self._functions.lift(op, entered)
        forward_stores(self.callees, block)
        _remove_unread_locals(block)


def _remove_unread_locals(block: Block) -> None:
    """A variable with no name is seen by nothing but the users of its handle."""
    for op in [op for op in block if op.name in ("tf.VarHandleOp", "tf.MlirLocalVarOp")]:
        users = op.result.users
        is_unread = all(user.name in (ASSIGN, "tf.DestroyResourceOp") for user in users)
        if is_unread and resource_name(op.result) is op.result:
            for doomed in (*users, op):
                doomed.erase()
