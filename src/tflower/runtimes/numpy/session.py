"""Runs a module's signatures on the interpreter, keeping variables and tables between calls."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Literal, TypedDict

from tflower.dialects.tf_saved_model import (
    bound_inputs,
    named_inputs,
    named_outputs,
    signature_key,
)
from tflower.interpreter.program import Guard, Observer, Program, Semantics, compile_function
from tflower.ir.core import Op
from tflower.ir.symbols import entry_functions, symbol_table
from tflower.ir.types import Array
from tflower.ops.core import semantics
from tflower.ops.state.tables import Table
from tflower.ops.state.variables import Variable, state_of
from tflower.passes.simplify import in_signature

State = dict[str, Variable | Table]
Backend = Literal["numpy", "xla"]


class RunReport(TypedDict, total=False):
    """All but the backend is for XLA alone."""

    backend: Backend
    device: str
    xla_ops: int
    host_ops: int
    clusters: int
    compilations: int
    interpreted_clusters: list[str]


class Session:
    def __init__(self, module: Op, state: State | None = None) -> None:
        """Sessions on imports of one model may share their `state`."""
        self.module = module
        self.functions = {signature_key(function): function for function in entry_functions(module)}
        self.state = {} if state is None else state
        self._symbols = symbol_table(module)
        self._programs: dict[str, Program] = {}
        self.report: RunReport = {}
        """What there is to say of the latest call."""

    def program(self, key: str) -> Program:
        if key not in self._programs:
            with in_signature(self.functions[key]):
                self._programs[key] = compile_function(
                    self.functions[key], self._symbols, _semantics_for(self.module)
                )
        return self._programs[key]

    def run(
        self,
        key: str,
        feeds: Mapping[str, Array],
        observer: Observer | None = None,
        guard: Guard | None = None,
    ) -> dict[str, Array]:
        function, program = self.functions[key], self.program(key)
        arguments: dict[object, object] = {
            value: feeds[name] for name, value in named_inputs(function).items()
        }
        arguments |= {handle: self._holder(name) for handle, name in bound_inputs(function).items()}
        with in_signature(function):
            results = program.run(
                [arguments[value] for value in function.body.arguments],
                self._holder,
                observer,
                guard,
            )
        return dict(zip(named_outputs(function), results, strict=True))

    def _holder(self, name: str) -> Variable | Table:
        if name not in self.state:
            self.state[name] = state_of(self._symbols[name])
        return self.state[name]

    def snapshot(self) -> State:
        return _copied(self.state)

    def fork(self, state: State) -> Session:
        """A session that goes on from a copy of `state`, and leaves this one as it is."""
        other = copy.copy(self)
        other.state = _copied(state)
        return other


def _semantics_for(module: Op) -> Semantics:
    """The StableHLO back end is imported only for a model that needs it."""
    if all(op.name != "tf.XlaCallModule" for op in module.walk()):
        return semantics
    from tflower.backends.stablehlo.semantics import Semantics as WithCallModule

    return WithCallModule()


def _copied(state: State) -> State:
    """An op replaces what a variable or table holds, and never changes that in place."""
    return {name: copy.copy(holder) for name, holder in state.items()}
