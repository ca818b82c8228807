"""Holds a quantized file, on another runtime or in another form, to the error that it had.

Integer kernels round in their own ways, and the differences grow from layer to layer. So results
cannot be compared with LiteRT's directly. They must be about as near to the exact ones as those.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tflower.backends.tflite.integers.schemes import as_real, as_stored
from tflower.dialects.tf_saved_model import named_inputs, named_outputs
from tflower.ir.diagnostics import Diagnostic
from tflower.ir.types import Array
from tflower.runtimes.probe import Probe
from tflower.runtimes.runtime import Calls, Failure, Feed, Runtime
from tflower.verify.distance import are_few, computes_on_integers
from tflower.verify.engine import RANDOM, real_results
from tflower.verify.verifier import arithmetic_fault, fault_on

_SLACK, _GROWTH = 0.02, 2
"""An error may be this share of the largest result, plus so many times the usual error."""


class Standard(NamedTuple):
    calls: Calls
    exact: Sequence[Feed]
    """The float model's results, or the source's."""
    usual: Sequence[Feed]
    """The quantized model's, on LiteRT's CPU."""


def drift_fault(runtime: Runtime, standard: Standard, *, is_device: bool) -> Diagnostic | None:
    """On a device, drift is no fault if each op is right, given the operands that it had."""
    calls = standard.calls
    try:
        found = list(real_results(runtime, calls))
        is_random = any(op.name in RANDOM for op in runtime.module.walk())
        if is_random or not (drift := next(_drifts(standard, found), None)):
            return None
        key, message = drift
        if is_device and computes_on_integers(runtime.module):
            if fault := arithmetic_fault([runtime], calls):
                return fault
            if _is_what_its_ops_give(runtime, calls[0], found[0]):
                return None
    except Failure as failure:
        return fault_on(runtime, calls[0][0], "runtime-failed", str(failure), failure.location)
    return fault_on(runtime, key, "mismatch", message)


def _drifts(standard: Standard, found: Sequence[Feed]) -> Iterator[tuple[str, str]]:
    """Each output is judged over all the calls of its signature."""
    keys = [key for key, _ in standard.calls]
    for key, name in {(key, name): 0 for key, x in zip(keys, found, strict=True) for name in x}:
        got, exact, usual = (
            np.concatenate([np.ravel(x[name]) for k, x in zip(keys, side, strict=True) if k == key])
            for side in (found, standard.exact, standard.usual)
        )
        if exact.shape != usual.shape:
            continue  # Rounding decides how many elements there are.
        if got.shape != exact.shape:
            yield key, f"output '{name}' has another shape than on LiteRT"
        elif not are_few(count := _count_far(got, exact, usual), got.size) or count == got.size > 1:
            yield (
                key,
                f"output '{name}' is far worse than on LiteRT in {count} of {got.size} elements",
            )


def _count_far(got: Array, exact: Array, usual: Array) -> int:
    if exact.dtype.kind != "f":
        strays = np.count_nonzero((got != exact) & (got != usual))
        return max(int(strays - _GROWTH * np.count_nonzero(usual != exact)), 0)
    known = np.isfinite(exact) & np.isfinite(usual)
    got, exact, usual = (x[known].astype(np.float64) for x in (got, exact, usual))
    allowed = _SLACK * np.abs(exact).max(initial=0) + _GROWTH * np.abs(usual - exact).max(initial=0)
    return int(np.count_nonzero(~(np.abs(got - exact) <= allowed)))


def _is_what_its_ops_give(runtime: Runtime, call: tuple[str, Feed], found: Feed) -> bool:
    """The ops were seen in a copy of the file, in which no tensor shares its memory."""
    function = runtime.functions[call[0]]
    feed = {name: as_stored(call[1][name], x) for name, x in named_inputs(function).items()}
    seen = Probe(runtime, runtime.observable(function)).last([(call[0], feed)])
    outputs = ((name, x) for name, x in named_outputs(function).items() if x in seen)
    return all(np.array_equal(as_real(seen[x], x), found[name]) for name, x in outputs)
