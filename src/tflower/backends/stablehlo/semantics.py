"""The interpreter's table for tf ops, with XlaCallModule added where JAX is installed."""

from __future__ import annotations

from dataclasses import replace

from tflower.backends.stablehlo import call_module, xla
from tflower.interpreter.program import Kernel
from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic
from tflower.ir.locations import Location
from tflower.ops.core import semantics
from tflower.ops.core.registry import Scope
from tflower.ops.xla.call_module import CALL_MODULE


class Semantics:
    def kernel(self, op: Op, /) -> Kernel | None:
        if op.name == CALL_MODULE and xla.is_installed():
            return call_module.kernel(op)
        return semantics.kernel(op)

    def overwriting_kernel(self, op: Op, /) -> Kernel | None:
        return semantics.overwriting_kernel(op)

    def nested_kernel(self, op: Op, scope: Scope, /) -> Kernel | None:
        return semantics.nested_kernel(op, scope)

    def runs_in_place(self, op: Op, /) -> bool:
        return semantics.runs_in_place(op)

    def has_effect(self, op: Op, /) -> bool:
        return semantics.has_effect(op)

    def refusal(self, op: Op, location: Location, /) -> Diagnostic:
        found = semantics.refusal(op, location)
        if op.name != CALL_MODULE:
            return found
        return replace(
            found, message=f"{op.name} needs JAX, which is not installed", hint=xla.INSTALL
        )
