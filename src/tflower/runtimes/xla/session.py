"""Runs a module's signatures on XLA, with the interpreter for whatever XLA cannot run."""

from __future__ import annotations

import functools
from collections.abc import Mapping

from tflower.backends.stablehlo import xla
from tflower.backends.stablehlo.pipeline import STATE
from tflower.backends.stablehlo.state import state_arguments, state_results
from tflower.dialects.tf_saved_model import bound_inputs, named_inputs, named_outputs
from tflower.interpreter.program import Guard, Observer
from tflower.ir.core import Op
from tflower.ir.pass_manager import PassManager
from tflower.ir.types import Array, Type
from tflower.ops.state.variables import Variable
from tflower.passes import pipeline
from tflower.passes.simplify import in_signature
from tflower.runtimes.numpy.session import Session, State
from tflower.runtimes.xla.launch import MOST_KEPT, Accelerator, OffloadedFunction
from tflower.runtimes.xla.specialize import specialized


class XlaSession(Session):
    def __init__(self, module: Op, state: State) -> None:
        """`module` has every signature that may write the state, so that none of it is frozen."""
        xla.require("the backend 'xla'")
        PassManager().run(module, [*pipeline.PASSES, *STATE])
        super().__init__(module, state)
        self._accelerator = Accelerator()
        self._offloaded = functools.lru_cache(MOST_KEPT)(self._offload)

    def _offload(self, function: Op, *types: Type) -> OffloadedFunction:
        copy = specialized(function.body, function.body.arguments, types)
        return OffloadedFunction(copy, self._symbols, self._accelerator)

    def run(
        self,
        key: str,
        feeds: Mapping[str, Array],
        observer: Observer | None = None,
        guard: Guard | None = None,
    ) -> dict[str, Array]:
        function = self.functions[key]
        variables = {x: self._variable(name) for x, name in state_arguments(function).items()}
        arrays = {x: feeds[name] for name, x in named_inputs(function).items()}
        arrays |= {x: variable.read() for x, variable in variables.items()}
        given = {x: self._holder(name) for x, name in bound_inputs(function).items()} | arrays
        arguments = function.body.arguments
        types = [
            x.tensor_type.with_shape(arrays[x].shape) if x in arrays else x.type for x in arguments
        ]
        with in_signature(function):
            offloaded = self._offloaded(function, *types)
            results = offloaded.program.run([given[x] for x in arguments], None, observer, guard)
        self.report = offloaded.report()
        outputs = dict(zip(named_outputs(function), results, strict=True))
        for name, result in state_results(function).items():
            self._variable(name).value = outputs.pop(result).copy()
        return outputs

    def _variable(self, name: str) -> Variable:
        variable = self._holder(name)
        assert isinstance(variable, Variable)
        return variable
