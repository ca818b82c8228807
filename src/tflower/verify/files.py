"""Verifies one .tflite file against another, with both on LiteRT.

That needs no meaning for their ops, and is exact where the interpreter only approximates a
quantized kernel.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tflower.analysis.input_ranges import Usage
from tflower.backends.tflite.builtins import quantization_of
from tflower.backends.tflite.integers.schemes import as_real
from tflower.dialects.tf_saved_model import named_inputs, named_outputs, signature_key
from tflower.formats.inputs import as_constant
from tflower.frontends.selection import Selection
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Diagnostic, Error, listed
from tflower.ir.pass_manager import PassManager
from tflower.ir.symbols import entry_functions
from tflower.ir.types import Array
from tflower.passes import pipeline
from tflower.runtimes.litert.runtime import LiteRT
from tflower.runtimes.runtime import Calls, Failure, Results
from tflower.verify.calls import REAL_INPUTS, is_informative, is_telling
from tflower.verify.distance import describe_difference, relative_error
from tflower.verify.feeds import (
    ANY_USE,
    FLOAT_RANGES,
    TOO_LARGE,
    candidate_shapes,
    generate,
    given_calls,
    input_usages,
)
from tflower.verify.verifier import Verdict

_TOLERANCE = 1e-3
_SECONDS = 300
_SIZES_WANTED, _MOST_SIZES = 2, 8
_RANDOM = ("tfl.random_uniform", "tfl.random_standard_normal", "tfl.multinomial")


class _Obstacle(Exception):
    """Why the files cannot be compared."""


def compare_files(
    model: Selection,
    new: LiteRT,
    given: Sequence[Mapping[str, Any]],
    tolerance: float | None,
) -> Verdict:
    """`model` is the source file, and `new` runs the file that was made from it."""
    tolerance = _TOLERANCE if tolerance is None else tolerance
    try:
        if obstacle := new.obstacle():
            raise _Obstacle(obstacle)
        source = _Source(model, new.functions)
        # A second round shows state that moves on differently.
        calls = source.calls(given) * 2
        expected = new.defined(calls, source.run(calls))
        verdict = _compare(expected, new, calls, tolerance)
        if not verdict.fault:
            _require_informative(new, calls, expected)
        if verdict.fault and any(op.name in _RANDOM for op in new.module.walk()):
            raise _Obstacle("random ops may decide its results")
    except _Obstacle as why:
        return Verdict("skipped", reason=str(why), runtime=new.name)
    verdict.tolerance, verdict.calls, verdict.runtime = tolerance, len(calls), new.name
    return verdict


def _require_informative(new: LiteRT, calls: Calls, expected: Results) -> None:
    for key, function in new.functions.items():
        results = [x for (called, _), x in zip(calls, expected, strict=True) if called == key]
        names = named_outputs(function)
        if blind := [name for name in names if not any(is_informative(x[name]) for x in results)]:
            message = f"the source gives only NaN or nothing for {listed(blind)}"
            raise _Obstacle(f"{message}; {REAL_INPUTS}")


def _compare(expected: Results, new: LiteRT, calls: Calls, tolerance: float) -> Verdict:
    def failed(code: str, message: str, error: float, key: str) -> Verdict:
        hint = "--no-verify writes the file regardless"
        fault = Diagnostic(code, message, hint=hint, pass_name="verify", signature=key)
        return Verdict("differs", error, message, fault=fault)

    try:
        results = new.run(calls, _SECONDS)
    except Failure as failure:
        return failed("runtime-failed", str(failure), math.inf, calls[failure.call][0])
    largest = 0.0
    for (key, _), old, found in zip(calls, expected, results, strict=True):
        for name, value in named_outputs(new.functions[key]).items():
            pair = as_real(found[name], value), as_real(old[name], value)
            if (error := relative_error(*pair)) > tolerance:
                return failed(
                    "mismatch", f"output '{name}' {describe_difference(*pair)}", error, key
                )
            largest = max(largest, error)
    return Verdict("verified", largest)


class _Source:
    def __init__(self, model: Selection, functions: Mapping[str, Op]) -> None:
        reference = model.source.reference()
        assert reference is not None
        self._reference, self._random = reference, np.random.default_rng(0)
        self._inputs = {key: named_inputs(function) for key, function in functions.items()}
        whole = model.source.import_module(list(functions), (), ())
        self._constants = {
            signature_key(function): {
                name: as_constant(name, model.constants[name], value.tensor_type)
                for name, value in named_inputs(function).items()
                if name in model.constants
            }
            for function in entry_functions(whole)
        }
        self._usages: Mapping[str, Mapping[str, Usage]] = {}
        with contextlib.suppress(Error):
            PassManager().run(whole, pipeline.PASSES)
            self._usages = input_usages(whole)

    def run(self, calls: Calls) -> Results:
        complete = [(key, {**feed, **self._constants[key]}) for key, feed in calls]
        try:
            return self._reference.run(complete, _SECONDS)
        except Failure as failure:
            raise _Obstacle(f"the source itself fails: {failure}") from None

    def calls(self, given: Sequence[Mapping[str, Any]]) -> list[tuple[str, Mapping[str, Array]]]:
        calls: list[tuple[str, Mapping[str, Array]]] = list(given_calls(given, self._inputs))
        fed = {key for key, _ in calls}
        return calls + [(k, feed) for k in self._inputs if k not in fed for feed in self._feeds(k)]

    def _feeds(self, key: str) -> list[Mapping[str, Array]]:
        """Some on which the source runs, and gives numbers that can be compared."""
        found: dict[str, Mapping[str, Array]] = {}
        obstacle = TOO_LARGE
        if not all(value.has_rank for value in self._inputs[key].values()):
            raise _Obstacle(f"the rank of an input is unknown; {REAL_INPUTS}")
        for sizes, feed in self._candidates(key, found):
            try:
                [results] = self.run([(key, feed)])
            except _Obstacle as failure:
                if "unresolved custom op" in (obstacle := str(failure)):
                    raise
                continue
            obstacle = "the source gives only NaN or nothing"
            if all(map(is_telling, results.values())):
                found[sizes] = feed
            if len(found) == _SIZES_WANTED:
                break
        if not found:
            raise _Obstacle(f"{obstacle}; {REAL_INPUTS}")
        return list(found.values())

    def _candidates(
        self, key: str, found: Mapping[str, object]
    ) -> Iterator[tuple[str, dict[str, Array]]]:
        inputs, usages = self._inputs[key], self._usages.get(key, {})
        sizes = itertools.islice(candidate_shapes(inputs), _MOST_SIZES)
        for floats, shapes in itertools.product(FLOAT_RANGES, sizes):
            if repr(shapes) not in found:
                yield repr(shapes), {
                    name: self._generated(x, shapes[name], usages.get(name, ANY_USE), floats)
                    for name, x in inputs.items()
                }  # fmt: skip

    def _generated(
        self, x: Value, shape: tuple[int, ...], usage: Usage, floats: tuple[float, float]
    ) -> Array:
        if quantization_of(x):
            limits = np.iinfo(x.dtype.numpy)
            return self._random.integers(limits.min, limits.max, shape).astype(x.dtype.numpy)
        return generate(x.dtype, shape, usage, floats, self._random)
