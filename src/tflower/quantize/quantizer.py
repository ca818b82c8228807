"""Makes quantized copies of one float module, each with the precisions that it is asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tflower.backends.tflite.builtins import BUILTINS
from tflower.backends.tflite.integers import schemes
from tflower.backends.tflite.pipeline import lower_constants
from tflower.dialects.tf_saved_model import named_inputs, named_outputs
from tflower.ir.core import Op, Unknown, Value, erase_dead
from tflower.ir.diagnostics import error
from tflower.ir.symbols import entry_functions, update_type
from tflower.ir.types import Array, QuantizedType
from tflower.quantize.calibration import Calibration, Data, measure_inputs
from tflower.quantize.float_ops import Narrower, narrowable
from tflower.quantize.groups import only_moves
from tflower.quantize.integer_forms import choose_integer_forms
from tflower.quantize.modules import Use, copied, is_float, signatures
from tflower.quantize.plan import FLOAT, Plan, Precision
from tflower.quantize.rewriting import IntegerRewriter
from tflower.quantize.weights import Weights

_NOT_ARITHMETIC = (
    "tfl.assign_variable", "tfl.dequantize", "tfl.if", "tfl.quantize", "tfl.read_variable",
    "tfl.shape", "tfl.while",
)  # fmt: skip


class Build(NamedTuple):
    module: Op
    values: dict[Value, Value]
    """What each tensor of the quantizer's float module has become."""
    precisions: dict[Op, Precision]
    """Those that the float module's layers have got."""
    reasons: dict[Op, str]
    """For each layer that has not got the precision asked for."""


class Quantizer:
    def __init__(
        self,
        module: Op,
        precision: Precision,
        data: Data | None,
        excluded: Callable[[list[Op]], set[Op]],
        *,
        input_type: str,
        output_type: str,
        integer_only: bool,
    ) -> None:
        """`excluded` picks the ops that stay in float. `module` is left as it is."""
        self.module, self.precision = copied(module)[0], precision
        """The float module, less what makes no difference to its results."""
        choose_integer_forms(self.module, for_integers=precision.activations < 32)
        self._ops = [op for op in self.module.walk() if _works_on_floats(op)]
        self._excluded = excluded(self._ops)
        self._weights = Weights()
        self._calibration: Calibration | None = None
        self._boundary: dict[Value | Use, QuantizedType] = {}
        with np.errstate(all="ignore"):
            if data and precision.activations < 32:
                self._calibration = Calibration(
                    self.module,
                    data,
                    self._weights,
                    self._excluded,
                    weight_bits=precision.weights,
                    integer_only=integer_only,
                )
                self._boundary = dict(
                    _boundary(self.module, self._calibration, input_type, output_type)
                )
            elif data and precision.weights <= 8:
                measure_inputs(self.module, data, self._weights, {})

    @property
    def layers(self) -> list[Op]:
        """The ops that compute, or have weights."""
        return [op for op in self._ops if not only_moves(op) or narrowable(op, 8)]

    def limits(self, x: Value) -> tuple[float, float]:
        """Beyond these, a tensor of the float module is clamped at no cost."""
        bits = self.precision.activations
        return self._calibration.limits(x, bits) if self._calibration else (-np.inf, np.inf)

    def rounded(self, x: Value, values: Array) -> Array:
        """What a tensor of the float module would keep of these values, were it stored alone."""
        if self._calibration:
            with suppress(Unknown):
                scheme = self._calibration.scheme(x, self.precision.activations)
                stored = schemes.stored(values, scheme).astype(np.float32)
                real: Array = (stored - scheme.zero_points[0]) * scheme.scales[0]
                return real
        return values

    def build(self, changes: Mapping[Op, Precision] = {}) -> Build:
        """`changes` has the layers that get another precision than the quantizer's."""
        asked = {op: changes.get(op, self.precision) for op in self._ops}
        asked = {op: precision for op, precision in asked.items() if op not in self._excluded}
        module, values = copied(self.module)
        plan = self._calibration and Plan(self._calibration, asked, self._boundary)
        build = Build(module, values, {}, plan.reasons if plan else {})
        integers = plan and IntegerRewriter(plan, self._weights)
        narrower = Narrower(self._weights)
        for source, op in list(zip(self.module.walk(), module.walk(), strict=True))[1:]:
            precision = asked.get(source, FLOAT)
            if plan and integers and source in plan.widths:
                try:
                    integers.compute_on_integers(source, op, precision.weights)
                    build.precisions[source] = precision
                    continue
                except Unknown as reason:
                    build.reasons[source] = str(reason)
            elif integers:
                integers.move_integers(source, op)
            if op.block and narrowable(op, precision.weights):
                try:
                    narrower.narrow(op, precision.weights)
                    build.precisions[source] = precision._replace(activations=32)
                except Unknown as reason:
                    build.reasons.setdefault(source, str(reason))
        values.update(integers.results if integers else {})
        _finish(module)
        return build


def _works_on_floats(op: Op) -> bool:
    is_arithmetic = op.name in BUILTINS and op.name not in _NOT_ARITHMETIC
    return is_arithmetic and any(map(is_float, (*op.operands, *op.results)))


def _finish(module: Op) -> None:
    erase_dead(op for op in module.walk() if op.results and not op.regions)
    lower_constants(module)
    for function in entry_functions(module):
        update_type(function)


def _boundary(
    module: Op, calibration: Calibration, input_type: str, output_type: str
) -> Iterator[tuple[Value | Use, QuantizedType]]:
    def scheme(kind: str, name: str, x: Value, dtype: str) -> QuantizedType:
        bits = 16 if dtype == "int16" else 8
        try:
            if x.constant is None:
                found = calibration.scheme(x, bits)
            else:
                found = schemes.covering(x.array().min(initial=0), x.array().max(initial=0), bits)
        except Unknown as reason:
            message = f"{kind} '{name}' cannot be {dtype}: {reason}"
            raise error("cannot-quantize", message) from None
        return schemes.with_sign(found, dtype != "uint8")

    for function in signatures(module).values():
        for name, x in named_inputs(function).items():
            if input_type != "float32" and is_float(x):
                yield x, scheme("input", name, x, input_type)
        for index, (name, x) in enumerate(named_outputs(function).items()):
            if output_type != "float32" and is_float(x):
                yield (function.body.terminator, index), scheme("output", name, x, output_type)
