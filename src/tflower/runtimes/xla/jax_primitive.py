"""A JAX primitive that splices a lowered function into the module that `jax.jit` builds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.interpreters import mlir

from tflower.backends.stablehlo import writer
from tflower.ir.core import Op

_CALL = Primitive("tflower_call")
_CALL.multiple_results = True


def call(function: Op, arguments: Sequence[Any]) -> list[Any]:
    """Only while JAX is tracing. Every type of the function is static."""
    return list(_CALL.bind(*arguments, function=function))


def _result_types(*arguments: Any, function: Op) -> list[Any]:
    results = function.body.terminator.operands
    return [jax.core.ShapedArray(x.static_shape, x.dtype.numpy) for x in results]


def _lower(context: Any, *arguments: Any, function: Op) -> Any:
    target, source = context.module_context, ir.Module.parse(writer.text_of(function))
    name = mlir.merge_mlir_modules(target.module, "tflower", source, target.symbol_table)
    result_types = [ir.Type.parse(str(x.type)) for x in function.body.terminator.operands]
    callee = {"callee": ir.FlatSymbolRefAttr.get(name)}
    return ir.Operation.create("func.call", result_types, list(arguments), callee).results


_CALL.def_abstract_eval(_result_types)
mlir.register_lowering(_CALL, _lower)
