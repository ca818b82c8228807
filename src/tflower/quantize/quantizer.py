"""Makes quantized copies of one float module, each with the precisions that it is asked for."""

from __future__ import annotations

import math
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
from tflower.passes.twin_signatures import separate_twin_signatures
from tflower.quantize.activations import split_activations
from tflower.quantize.bases import Reading
from tflower.quantize.calibration import Calibration, measure_inputs
from tflower.quantize.float_ops import Narrower, narrowable
from tflower.quantize.groups import only_moves
from tflower.quantize.integer_forms import choose_integer_forms
from tflower.quantize.modules import Data, Use, copied, is_float, signatures
from tflower.quantize.plan import FLOAT, Plan, Precision
from tflower.quantize.rewriting import IntegerRewriter
from tflower.quantize.settings import CheckedSettings
from tflower.quantize.smoothing import smooth_inputs
from tflower.quantize.tables import table_of, tie_tables
from tflower.quantize.transformers import find_transformer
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
    between_layers: list[Op]
    """A transformer's ops that were asked for integers, and compute in float."""


class Quantizer:
    def __init__(
        self,
        module: Op,
        settings: CheckedSettings,
        data: Data | None,
        left_in_float: Callable[[list[Op]], set[Op]],
        must_split: bool,
    ) -> None:
        """Takes `module` over. Each build gets back the twin signatures that it has set aside.

        With `must_split`, activations get their other forms even for a profile.
        """
        self.module, self.precision = module, settings.precision
        """The float module, less what makes no difference to its results."""
        choose_integer_forms(self.module, for_integers=settings.is_integer)
        tie_tables(self.module)
        self._ops = [op for op in self.module.walk() if _works_on_floats(op)]
        self._excluded, self._is_portable = settings.excluded(self._ops), settings.has_profile
        self._excluded |= left_in_float(self._ops)
        if self.precision.activations == 8 and (must_split or not settings.has_profile):
            split_activations(self.module, self._excluded)
            self._ops = [op for op in self.module.walk() if _works_on_floats(op)]
        self._floats: set[Op] = set()
        """The ops of a transformer that compute in float, whatever the precision."""
        self._weights = Weights()
        self._calibration: Calibration | None = None
        self._boundary: dict[Value | Use, QuantizedType] = {}
        if data and self.precision.weights <= 8:
            with np.errstate(all="ignore"):
                self._calibrate(settings, data)

    def _calibrate(self, settings: CheckedSettings, data: Data) -> None:
        is_tight = _count_of_weights(self._ops) > (settings.max_size or math.inf)
        bits = 16 if settings.mode == "int16" else 8, 4 if is_tight else self.precision.weights
        reading, before = Reading(*bits, settings.is_integer), set(self.module.walk())
        if not settings.is_all_integer:
            layers, self._floats = find_transformer(self._ops)
            # A rotation is a float dense layer, and an integer file is to have none.
            may_add = not (self._is_portable or settings.is_integer)
            smooth_inputs(self.module, layers, self._excluded, data, reading, may_add)
        added = set(self.module.walk()) - before
        if not settings.is_integer:
            measure_inputs(self.module, data, self._weights, {})
            return
        self._calibration = Calibration(
            self.module,
            data,
            self._weights,
            self._excluded | added,
            floats=self._floats | added,
            reading=reading,
            integer_only=settings.integer_only,
            is_all_integer=settings.is_all_integer,
            has_float_outputs=settings.output_type == "float32" and not settings.is_all_integer,
        )
        known = {*self._ops, *self._calibration.added}
        self._ops = [op for op in self.module.walk() if op in known]
        self._boundary = dict(
            _boundary(self.module, self._calibration, settings.input_type, settings.output_type)
        )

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
        floats = [op for op, (bits, _) in asked.items() if bits < 32 and op in self._floats]
        asked |= {op: asked[op]._replace(activations=32) for op in floats}
        module, values = copied(self.module)
        plan = self._calibration and Plan(self._calibration, asked, self._boundary)
        build = Build(module, values, {}, plan.reasons if plan else {}, floats)
        integers = plan and IntegerRewriter(plan, self._weights)
        left = []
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
                left.append((source, op))
        values.update(integers.results if integers else {})
        narrower = Narrower(self._weights, self._is_portable)
        # A table comes after the layer that is tied to it, and takes that layer's form.
        for source, op in sorted(left, key=lambda pair: table_of(pair[1]) is not None):
            try:
                results = narrower.narrow(op, asked[source].weights)
                values.update(zip(source.results, results, strict=True))
                build.precisions[source] = asked[source]._replace(activations=32)
            except Unknown as reason:
                build.reasons.setdefault(source, str(reason))
        _finish(module)
        return build


def _count_of_weights(ops: list[Op]) -> int:
    constants = (x.constant for op in ops for x in op.operands)
    return sum({x.key: x.size for x in constants if x}.values())


def _works_on_floats(op: Op) -> bool:
    is_arithmetic = op.name in BUILTINS and op.name not in _NOT_ARITHMETIC
    return is_arithmetic and any(map(is_float, (*op.operands, *op.results)))


def _finish(module: Op) -> None:
    erase_dead(op for op in module.walk() if op.results and not op.regions)
    lower_constants(module)
    for function in entry_functions(module):
        update_type(function)
    separate_twin_signatures(module)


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
