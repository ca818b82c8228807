"""Decides, for one build, which tensors are integers."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from tflower.backends.tflite.integers.rules import KERNELS, READERS, RULES
from tflower.ir.core import Op, Unknown, Value
from tflower.ir.symbols import RETURN
from tflower.ir.types import QuantizedType
from tflower.quantize.calibration import Calibration
from tflower.quantize.groups import Link, Route, only_moves
from tflower.quantize.modules import Use, activation_bits, is_computed_float, is_float


class Precision(NamedTuple):
    activations: int
    """8 or 16 for integers, and 32 for float."""
    weights: int
    """4 or 8 for integers, and 16 or 32 for float."""

    def __str__(self) -> str:
        if self.activations < 32:
            return f"int{self.activations}" + ", 4-bit weights" * (self.weights == 4)
        return {4: "4-bit weights", 8: "8-bit weights", 16: "float16", 32: "float32"}[self.weights]


FLOAT = Precision(32, 32)


class Plan:
    def __init__(
        self,
        calibration: Calibration,
        precisions: Mapping[Op, Precision],
        boundary: Mapping[Value | Use, QuantizedType],
    ) -> None:
        """`boundary` has the signatures' inputs, and the uses that return outputs, if integers."""
        self.scheme, self._boundary = calibration.scheme, boundary
        self.widths: dict[Op, int] = {}
        """Of the ops that compute on integers."""
        self.reasons: dict[Op, str] = {}
        """Why an op that was to run on integers does not."""
        for op, (bits, _) in precisions.items():
            if bits < 32 and not only_moves(op) and op.name not in READERS:
                try:
                    self.widths[op] = self._checked_width(op, bits)
                except Unknown as reason:
                    self.reasons[op] = str(reason)
        self.types = dict(boundary)
        """Of the values and operands that become integers with no change to their op."""
        for route in calibration.routes:
            with suppress(Unknown):
                self._type_links(route)

    def _checked_width(self, op: Op, bits: int) -> int:
        if (op.name, bits) not in KERNELS:
            raise Unknown(f"it has no {bits}-bit form")
        if not all(map(is_float, (*op.operands[RULES[op.name].data], op.result))):
            raise Unknown("it is partly quantized already")
        for x in filter(is_computed_float, (op.result, *op.operands[RULES[op.name].data])):
            self.scheme(x, bits)
        return bits

    def _type_links(self, route: Route) -> None:
        """Moving values in integers must not be the only reason to round them."""
        made = max(map(self._width_made, route.sources), default=32)
        read = max((self._width_read(*use) for use in route.reads), default=32)
        bits = min(made, read)
        for link in route.links if bits < 32 else ():
            if self._has_kernel(link, bits):
                scheme = self.scheme(link.outputs[0], bits)
                self.types |= dict.fromkeys([*link.inputs, *link.outputs], scheme)

    def _has_kernel(self, link: Link, bits: int) -> bool:
        if link.op and (link.op.name, bits) not in KERNELS:
            self.reasons[link.op] = f"it has no {bits}-bit form"
            return False
        return True

    def _width_made(self, x: Value) -> int:
        if x in self._boundary:
            return self._boundary[x].bits
        if widening := x.producer("tfl.dequantize"):
            return activation_bits(widening.operands[0])
        return self.widths.get(x.op, 32) if x.op else 32

    def _width_read(self, reader: Op, index: int) -> int:
        if reader.name == RETURN and (reader, index) in self._boundary:
            return self._boundary[reader, index].bits
        if reader.name == "tfl.quantize":
            return activation_bits(reader.result)
        return self.widths.get(reader, 32)
