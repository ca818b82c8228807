"""One signature of one of the two models, on whatever runs its format."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from tflower.analysis.input_ranges import Usage
from tflower.backends.tflite.integers.schemes import as_real
from tflower.dialects import tfl
from tflower.dialects.tf_saved_model import named_inputs, named_outputs
from tflower.frontends.flattening import SHAPE_OPS, fixed_ops, flattened
from tflower.frontends.selection import Selection
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error
from tflower.ir.pass_manager import PassManager
from tflower.ir.types import Array
from tflower.passes import pipeline
from tflower.runtimes.litert.runtime import LiteRT
from tflower.runtimes.numpy.runtime import ReadBack
from tflower.runtimes.numpy.session import Session
from tflower.runtimes.runtime import Failure, Results, Runtime
from tflower.tools.compare.layers import Trace
from tflower.verify.budget import Budget
from tflower.verify.distance import default_tolerance
from tflower.verify.divergence import probed
from tflower.verify.feeds import input_usages

Feeds: TypeAlias = Sequence[Mapping[str, Array]]
"""Successive calls, from the model's initial state."""
_SECONDS = 300


def sides_of(model: Selection) -> dict[str, Side]:
    """By signature. One with no outputs, such as `reset`, has nothing to compare."""
    sides: list[Side]
    if model.source.tfl_module is not None:
        litert = LiteRT(model.import_tfl(), model.path)
        kind = Side if litert.obstacle() else _OnLiteRT
        sides = [kind(model, litert.module, *entry) for entry in litert.functions.items()]
    else:
        session = Session(model.import_module())
        sides = [Side(model, session.module, *entry) for entry in session.functions.items()]
    return {side.key: side for side in sides if side.outputs}


class Side:
    """It runs on the interpreter, as imported."""

    runtime = "the interpreter"

    def __init__(self, model: Selection, module: Op, key: str, function: Op) -> None:
        self.model, self.module, self.key = model, module, key
        self.inputs, self.outputs = named_inputs(function), named_outputs(function)
        self.tolerance = default_tolerance(module)

    def usages(self) -> Mapping[str, Usage]:
        """What generated inputs must respect, if that can be told."""
        with contextlib.suppress(Error):
            PassManager().run(module := self.model.import_module([self.key]), pipeline.PASSES)
            return input_usages(module)[self.key]
        return {}

    def run(self, feeds: Feeds, are_generated: bool = False) -> Results:
        """Raises Failure if the model rejects a feed, and Error if it cannot run at all."""
        is_raised = self.model.source.tfl_module is not None
        session = Session(self.model.import_module([self.key]) if is_raised else self.module)
        results: Results = []
        try:
            for feed in feeds:
                budget = Budget(session.module) if are_generated else None
                results.append(session.run(self.key, feed, guard=budget))
        except Error as failure:
            if (first := failure.diagnostics[0]).code != "run-failed":
                raise
            raise Failure(first.message, len(results), first._location) from None
        return results

    def trace(self, feeds: Feeds, output: str) -> Trace:
        """The tensors of the last call, less the weights and the arithmetic on shapes."""
        runtime = self._for_probing()
        function = runtime.functions[self.key]
        fixed = fixed_ops(function, also=SHAPE_OPS)
        values = [value for value in runtime.observable(function) if value.op not in fixed]
        arrays = probed(runtime, function, values, [(self.key, x) for x in feeds], _SECONDS)
        real = {x: as_real(array, x) for x, array in arrays.items()}
        return Trace(real, named_outputs(function)[output])

    def _for_probing(self) -> Runtime:
        module = flattened(self.model, [self.key])
        return ReadBack(module, lambda: module)


class _OnLiteRT(Side):
    runtime = LiteRT.name

    def run(self, feeds: Feeds, are_generated: bool = False) -> Results:
        """The file itself, unless an input was fixed."""
        litert = LiteRT(self.module, self.model.path)
        run = litert.run_module if self.model.constants else litert.run
        results = run([(self.key, feed) for feed in feeds], _SECONDS)
        return [{name: found[name] for name in self.outputs} for found in results]

    def _for_probing(self) -> Runtime:
        litert = LiteRT(self.module.clone({}), self.model.path)
        litert.functions[self.key].attrs.pop(tfl.UNSIGNED, None)
        return litert
