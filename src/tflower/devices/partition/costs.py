"""Estimates what an op costs on a device, and what it costs to hand tensors between two."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tflower.analysis.arithmetic import is_layer, products
from tflower.devices.partition import marks
from tflower.devices.partition.devices import Device, tensorflows
from tflower.dialects import tfl
from tflower.ir import types
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.named_passes import named_pass
from tflower.ir.op_errors import refuse_ops
from tflower.ir.symbols import functions
from tflower.ir.types import TensorType

_LAYERS = ("tfl.conv_2d", "tfl.depthwise_conv_2d", "tfl.fully_connected")
_ARITHMETIC = ("tfl.add", "tfl.mul")
_COPIES = ("tfl.concatenation", "tfl.pack", "tfl.reshape")
_OF_UNKNOWN_SIZE, _ON_UNKNOWN_DEVICE = 1e4, 1e6
_REQUANTIZING = 2.0
"""For each element that passes between float and integers, or between two kinds of integer."""


@dataclass(frozen=True)
class CostModel:
    devices: Mapping[str, Device]
    unknown_size: int | None = None
    """What to take an unknown size for. With None, an op that has one costs a fixed amount."""

    def of_op(self, op: Op, name: str) -> float:
        if (device := self.devices.get(name)) is None:
            return _ON_UNKNOWN_DEVICE
        if op.name == tfl.COMPOSITE:
            inner = marks.placed_ops(tfl.callee(op, "decomposition_subgraph_index"))
            return sum(self.of_op(x, name) for x in inner if x.name != tfl.COMPOSITE)
        if device.other_cost is not None and op.name not in (*_LAYERS, *_ARITHMETIC, *_COPIES):
            return device.other_cost
        try:
            if op.name in _COPIES:
                cost = device.copy_cost * sum(map(self._count, op.operands))
            else:
                cost = device.arithmetic_cost * self._operations(op)
        except (Unknown, IndexError):
            cost = _OF_UNKNOWN_SIZE
        factor = device.quantized_factor if marks.inference_type(op) in marks.QUANTIZED else 1
        # In float32, as costs are stored.
        with np.errstate(over="ignore"):
            return float(np.float32(cost) * np.float32(factor))

    def of_function(self, function: Op) -> float:
        """QUANTIZE and DEQUANTIZE are at its edges, so `of_handover` counts those."""
        ops = (op for op in marks.placed_ops(function) if op.name not in marks.CONVERSIONS)
        return float(sum(self.of_op(op, marks.device_of(function)) for op in ops))

    def of_handover(
        self, values: Sequence[Value], giver: marks.Target, taker: marks.Target
    ) -> float:
        sized = [x for x in values if isinstance(x.type, TensorType) and self._is_countable(x)]
        cost = 0.0
        if giver.device != taker.device:
            device = self.devices.get(taker.device) or Device(taker.device)
            size = sum(self._count(x) * x.dtype.numpy.itemsize for x in sized)
            cost = device.transfer_cost + device.transfer_cost_per_byte * size
        kinds = {giver.inference_type, taker.inference_type}
        if len(kinds) > 1 and not kinds.isdisjoint(marks.QUANTIZED):
            cost += _REQUANTIZING * sum(map(self._count, sized))
        return cost

    def _is_countable(self, value: Value) -> bool:
        return value.is_static or (value.has_rank and self.unknown_size is not None)

    def _sizes(self, value: Value) -> list[int]:
        if not self._is_countable(value):
            raise Unknown("a size is unknown")
        return [size if isinstance(size, int) else self.unknown_size or 0 for size in value.shape]

    def _count(self, value: Value) -> int:
        return math.prod(self._sizes(value))

    def _operations(self, op: Op) -> int:
        """Two for each product that is summed, and else one for each element."""
        outputs = sum(map(self._count, op.results))
        if is_layer(op):
            biases = op.operands[2:3] if op.name in _LAYERS else []
            has_bias = any(x.type is not types.none for x in biases)
            return 2 * products(op, self._sizes) + outputs * has_bias
        if op.name in _ARITHMETIC:
            return outputs
        return max([outputs, *(self._count(x) for x in op.operands[:1] if not x.constant)])


def mark_function_costs(module: Op, model: CostModel) -> None:
    subgraphs = [function for function in functions(module) if marks.INTERFACE in function.attrs]
    refuse_ops(
        (f, "has an interface name but no device") for f in subgraphs if not marks.device_of(f)
    )
    for function in subgraphs:
        function.attrs[marks.COST] = model.of_function(function)


@named_pass("tfl-compute-cost")
def compute_costs(module: Op) -> None:
    """Mark each function that has a device with the sum of its ops' costs."""
    mark_function_costs(module, CostModel(tensorflows()))


@named_pass("tfl-get-op-cost")
def get_op_costs(module: Op) -> None:
    """Mark each op that has a device with its cost there."""
    model = CostModel(tensorflows())
    for op in (op for function in functions(module) for op in marks.placed_ops(function)):
        if device := marks.device_of(op):
            op.attrs[marks.COST] = model.of_op(op, device)
