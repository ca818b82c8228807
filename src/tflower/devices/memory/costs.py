"""What LiteRT for Microcontrollers takes from its arena besides the tensors.

The figures are those of its reference kernels with 64-bit pointers.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence

from tflower.backends.tflite.builtins import quantization_of
from tflower.backends.tflite.lstm import LSTM, STATE_OPERANDS
from tflower.dialects import tfl
from tflower.ir import types
from tflower.ir.core import Op, Value

ALIGNMENT = 16
PER_TENSOR, PER_OP = 24, 64
_FIXED, _PER_SUBGRAPH, _PER_EDGE, _PER_SCRATCH = 448, 24, 88, 8
_PLANNER_FIXED, _PLANNER_PER_TENSOR, _PLANNER_PER_BUFFER = 192, 32, 40
_OTHER_KERNELS = 16
_KERNEL_DATA = {
    f"tfl.{name}": size
    for size, names in {
        0: "broadcast_to exp log log_softmax maximum minimum neg reverse_v2 slice square transpose",
        32: "abs dequantize greater less prelu quantize relu rsqrt",
        40: "depth_to_space div leaky_relu reshape",
        56: "mean mul reduce_max reduce_min sum",
        64: "pad padv2",
        72: "add average_pool_2d max_pool_2d sub",
        88: "concatenation softmax",
        112: "conv_2d depthwise_conv_2d fully_connected",
        120: "batch_matmul strided_slice transpose_conv",
        256: "elu",
        704: "unidirectional_sequence_lstm",
    }.items()
    for name in names.split()
}
_CONVOLUTIONS = ("tfl.conv_2d", "tfl.depthwise_conv_2d", "tfl.transpose_conv")
_INT16_SOFTMAX_TABLES = 2080


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def bytes_of(x: Value) -> int:
    """A size that is not fixed counts as 1, which is what the file says."""
    if not x.has_rank:
        return 0 if x.type is types.none else x.dtype.numpy.itemsize
    return math.prod(n for n in x.shape if isinstance(n, int)) * x.dtype.numpy.itemsize


def states_of(op: Op) -> list[Value]:
    """The operands that are variable tensors, which the runtime keeps apart from the others."""
    own = op.operands[STATE_OPERANDS] if op.name == LSTM else ()
    return [x for x in op.operands if x in own or tfl.is_state(x)]


def scratch_of(op: Op) -> list[int]:
    """The buffers that the kernel asks for, which last only while it runs."""
    match op.name:
        case "tfl.mean" | "tfl.sum" if op.result.dtype in (types.i8, types.i16):
            return [_elements(op.result) * 4, ALIGNMENT, ALIGNMENT]
        case "tfl.mean" | "tfl.sum" | "tfl.reduce_max" | "tfl.reduce_min" | "tfl.mirror_pad":
            return [ALIGNMENT, ALIGNMENT]
        case "tfl.transpose_conv" if op.result.dtype is not types.f32:
            return [bytes_of(op.result) * 4]
        case "tfl.add_n":
            return [8 * len(op.operands)]
        case "tfl.unidirectional_sequence_lstm":
            return [bytes_of(op.operands[STATE_OPERANDS][1])] * 4
        case "tfl.conv_2d" | "tfl.depthwise_conv_2d" | "tfl.fully_connected":
            return [_elements(op.operands[1])] if op.operands[1].dtype.name == "i4" else []
    return []


def _elements(x: Value) -> int:
    return bytes_of(x) // x.dtype.numpy.itemsize


def kept_for(op: Op) -> int:
    """What lasts for an op and its results, whatever their number of rows."""
    size = PER_OP + PER_TENSOR * len(op.results) + _KERNEL_DATA.get(op.name, _OTHER_KERNELS)
    size += _PER_SCRATCH * len(scratch_of(op))
    # A multiplier and a shift for each channel. Convolutions have them even for floats.
    if op.name in _CONVOLUTIONS and op.result.is_static:
        size += 2 * aligned(4 * op.result.size_of(-1))
    elif op.name == "tfl.fully_connected":
        scheme = quantization_of(op.operands[1])
        size += 2 * aligned(4 * len(scheme.scales)) if scheme and len(scheme.scales) > 1 else 0
    elif op.name == "tfl.batch_matmul":
        copied = (op.attrs.get("adj_x"), not op.attrs.get("adj_y"))
        size += sum(
            aligned(bytes_of(x)) for x, is_so in zip(op.operands, copied, strict=False) if is_so
        )
    elif op.name == "tfl.softmax" and op.result.dtype is types.i16:
        size += _INT16_SOFTMAX_TABLES
    return size


def _given_tensors(ops: Iterable[Op]) -> int:
    """How many the ops read that no op computes. A subgraph stores equal constants once."""
    tensors: set[Hashable] = set()
    for op in ops:
        for x in op.operands:
            if (constant := x.constant) and not tfl.record_of(x):
                tensors.add((op.block, constant.key, x.type))
            elif constant or x.op is None or x.op.name == tfl.TENSOR:
                tensors.add(x)
    return len(tensors)


def overheads(ops: Sequence[Op], edges: int, buffers: int) -> tuple[int, int]:
    """What lasts, and what the runtime needs in the tensors' place while it loads the model.

    `edges` counts the model's inputs and outputs, and `buffers` all that is given an offset.
    """
    given, subgraphs = _given_tensors(ops), len({op.block for op in ops})
    states = {x for op in ops for x in states_of(op)}
    variables = {
        op.operands[0].op.attrs.get("shared_name"): op.operands[1]
        for op in ops
        if op.name == "tfl.assign_variable" and op.operands[0].op
    }
    lasting = _FIXED + _PER_SUBGRAPH * subgraphs + _PER_EDGE * edges + PER_TENSOR * given
    lasting += sum(map(kept_for, ops))
    lasting += sum(aligned(bytes_of(x)) for x in (*states, *variables.values()))
    tensors = given + sum(len(op.results) + len(scratch_of(op)) for op in ops)
    loading = _PLANNER_FIXED + _PLANNER_PER_TENSOR * tensors + _PLANNER_PER_BUFFER * buffers
    return aligned(lasting), aligned(loading)
