"""Chooses the ops that run on XLA, and the inputs whose values XLA must know when it compiles."""

from __future__ import annotations

from collections.abc import Iterator

from tflower.backends.stablehlo.builder import SIZE_OPERANDS, is_numeric
from tflower.backends.stablehlo.lower.control_flow import varying_sizes
from tflower.backends.stablehlo.size_arithmetic import is_small
from tflower.backends.stablehlo.size_operands import deciding_values, size_operands
from tflower.dialects.tf import IF, WHILE
from tflower.ir.core import Block, Op, Unknown, Value, captured_values
from tflower.passes.device_regions import form_clusters


def offload_to_xla(block: Block) -> list[Op]:
    """A loop or a branch that must stay on the host gets tf_device.cluster ops inside it."""
    accepted = _Choice(block).accepted
    staying = [op for op in block if op not in accepted]
    clusters = form_clusters(block, accepted.__contains__)
    for op in staying:
        for region in op.regions if op.name in (IF, WHILE) else ():
            clusters += offload_to_xla(region.blocks[0])
    return clusters


class _Choice:
    """XLA needs every size before it runs, so a size that a cluster would compute from large
    tensors ends the cluster: the op that uses it runs on the host.
    """

    def __init__(self, block: Block) -> None:
        self.accepted: set[Op] = set()
        self._unforeseen: set[Value] = set()
        """The results of accepted ops, unless they fold once shapes and small inputs are known."""
        for op in block:
            if not op.info.terminator and self._accepts(op):
                self.accepted.add(op)
            else:
                self._unforeseen.difference_update(op.results)

    def _is_foreseen(self, value: Value) -> bool:
        if value in self._unforeseen:
            return False
        return is_small(value) or value.op in self.accepted or value.constant is not None

    def _accepts(self, op: Op) -> bool:
        if op.info.terminator:
            return True
        if not all(is_numeric(x.type) for x in (*op.operands, *op.results)):
            return False
        if not op.info.constant and op.name not in SIZE_OPERANDS:
            return False
        if not all(map(self._is_foreseen, size_operands(op))):
            return False
        if op.regions and not self._accepts_regions(op):
            return False
        folds = op.info.pure and (op.name == "tf.Shape" or all(map(self._is_foreseen, op.operands)))
        self._unforeseen.update(() if folds else op.results)
        return True

    def _accepts_regions(self, op: Op) -> bool:
        try:
            if varying_sizes(op) or not all(is_numeric(x.type) for x in captured_values(op)):
                return False
        except Unknown:
            return False
        for block in (region.blocks[0] for region in op.regions):
            self._unforeseen.update(block.arguments)
            if not all(map(self._accepts, block)):
                return False
        return True


def compile_time_inputs(cluster: Op) -> set[Value]:
    """What the cluster captures and computes sizes from."""
    return deciding_values(cluster, cluster.body.walk()).intersection(captured_values(cluster))


def computing_ops(block: Block) -> Iterator[Op]:
    """Less constants and terminators."""
    return (op for op in block.walk() if not (op.info.constant or op.info.terminator))
