"""What a replicated graph means before the bridge: each marked op runs once for each replica."""

import numpy as np

from tflower.backends.stablehlo.semantics import Semantics
from tflower.ir.core import Op
from tflower.ir.symbols import symbol_table
from tflower.ir.text.parser import parse
from tflower.ops.core.builder import TfBuilder
from tflower.ops.state.variables import Variable

SUMS = ("tf.CrossReplicaSum", "tf.XlaAllReduce")


def unrolled(text):
    """The module's symbols, with a copy in @main of each marked op for each replica."""
    symbols = symbol_table(parse(text))
    body = symbols["main"].body
    [metadata] = (op for op in body if op.name == "tf.TPUReplicateMetadata")
    replicas = [{} for _ in range(metadata.attrs["num_replicas"])]
    marked = [op for op in body if "_tpu_replicate" in op.attrs or "TPUReplicated" in op.name]
    for op in marked:
        tf = TfBuilder.preceding(op)
        for replica, values in enumerate(replicas):
            if op.name == "tf.TPUReplicatedInput":
                values[op.result] = op.operands[replica % len(op.operands)]
            elif op.name == "tf.TPUReplicatedOutput":
                op.results[replica].replace_uses(values[op.operands[0]])
            elif op.name == "tf.XlaReplicaId":
                values[op.result] = tf.const(np.int32(replica))
            elif op.name in SUMS:
                [group] = (group for group in op.operands[1].array() if replica in group)
                terms = [replicas[other][op.operands[0]] for other in group]
                values[op.result] = tf.insert(Op("tf.AddN", terms, [op.result.type])).result
            else:
                tf.insert(op.clone(values))
    for op in reversed(marked):
        op.erase()
    return symbols


def _joined(parts, counts):
    if not counts:
        return parts[0]
    grid = np.empty(len(parts), object)
    for index, part in enumerate(parts):
        grid[index] = part
    return np.block(grid.reshape(counts).tolist())


def _split(whole, counts, cores):
    parts = [whole]
    for axis, count in enumerate(counts):
        parts = [piece for part in parts for piece in np.split(part, count, axis)]
    return parts if counts else parts * cores


class _JoinedVariable(Variable):
    def __init__(self, parts, counts):
        self._parts, self._counts = parts, counts

    @property
    def value(self):
        return _joined([part.read() for part in self._parts], self._counts)

    @value.setter
    def value(self, whole):
        pieces = _split(whole, self._counts, len(self._parts))
        for part, piece in zip(self._parts, pieces, strict=True):
            part.value = piece


class WithPartitions(Semantics):
    """A partitioned value or variable is simply the whole."""

    def kernel(self, op):
        counts = op.attrs.get("partition_dims")
        if op.name == "tf.TPUPartitionedInputV2":
            join = _JoinedVariable if "resource" in op.result.dtype.name else _joined
            return lambda *parts: [join(parts, counts)]
        if op.name == "tf.TPUPartitionedOutputV2":
            return lambda whole: _split(whole, counts, len(op.results))
        return super().kernel(op)
