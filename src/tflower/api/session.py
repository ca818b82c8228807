"""Runs a module's signatures on the interpreter, keeping variables between calls."""

from __future__ import annotations

from collections.abc import Mapping

from tflower.dialects.tf_saved_model import (
    GLOBAL_TENSOR,
    bound_inputs,
    named_inputs,
    named_outputs,
    signature_key,
)
from tflower.interpreter.program import Observer, Program
from tflower.ir.core import Op
from tflower.ir.symbols import entry_functions, symbol_table
from tflower.ir.types import Array
from tflower.ops import semantics
from tflower.ops.variables import Variable
from tflower.passes.simplify import in_signature


class Session:
    def __init__(self, module: Op, variables: dict[str, Variable] | None = None) -> None:
        """Sessions on imports of one model share their state by sharing `variables`."""
        self.module = module
        self.functions = {signature_key(function): function for function in entry_functions(module)}
        self.variables = {} if variables is None else variables
        self._symbols = symbol_table(module)
        self._programs: dict[str, Program] = {}

    def program(self, key: str) -> Program:
        if key not in self._programs:
            with in_signature(self.functions[key]):
                self._programs[key] = Program(self.functions[key].body, self._symbols, semantics)
        return self._programs[key]

    def run(
        self, key: str, feeds: Mapping[str, Array], observer: Observer | None = None
    ) -> dict[str, Array]:
        function, program = self.functions[key], self.program(key)
        arguments: dict[object, object] = {
            value: feeds[name] for name, value in named_inputs(function).items()
        }
        for handle, name in bound_inputs(function).items():
            assert self._symbols[name].name == GLOBAL_TENSOR
            arguments[handle] = self.variables.setdefault(
                name, Variable(self._symbols[name].attrs["value"])
            )
        with in_signature(function):
            results = program.run([arguments[value] for value in function.body.arguments], observer)
        return dict(zip(named_outputs(function), results, strict=True))
