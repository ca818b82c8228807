"""A signature as a function that JAX can trace."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from tflower.backends.stablehlo import pipeline
from tflower.backends.stablehlo.state import state_arguments, state_results
from tflower.backends.stablehlo.unsupported import interface_faults
from tflower.dialects.tf_saved_model import named_inputs, named_outputs
from tflower.formats.inputs import as_feeds
from tflower.ir.collector import collector_paused
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import Error, error
from tflower.ir.pass_manager import PassManager
from tflower.ir.symbols import entry_functions, symbol_table, update_type
from tflower.ir.types import Array, ScalarType, TensorType
from tflower.ops.core.builder import TfBuilder
from tflower.passes import pipeline as tf_pipeline
from tflower.passes.simplify import in_signature
from tflower.runtimes.xla import jax_primitive
from tflower.runtimes.xla.specialize import module_of, specialized

_WIDE = tuple(map(ScalarType, ("i64", "ui64", "f64", "complex<f64>")))


class JaxFunction:
    """What `Model.to_jax` returns. It is lowered once for each set of input shapes.

    `f(inputs)` maps a dict of arrays to a dict of arrays. If the model writes variables, it is
    `f(inputs, state)` and returns the outputs and the new state; start from `f.initial_state`.
    """

    def __init__(self, module: Op, owner: object) -> None:
        self._owner = owner  # Weights are read late, and an unpacked archive goes with its model.
        PassManager().run(module, [*tf_pipeline.PASSES, *pipeline.STATE])
        [self._function], symbols = entry_functions(module), symbol_table(module)
        if faults := interface_faults(self._function):
            raise Error(*faults)
        self._variables = {name: x for x, name in state_arguments(self._function).items()}
        self.initial_state: dict[str, Array] = {
            name: np.array(symbols[name].attrs["value"].array()) for name in self._variables
        }
        edges = named_inputs(self._function), named_outputs(self._function), self._variables
        self._wide = {name: x for edge in edges for name, x in edge.items() if x.dtype in _WIDE}
        self._lowered = functools.cache(self._lower)
        self._traced = jax.jit(self._trace)

    def __call__(self, inputs: Mapping[str, Any], state: Mapping[str, Any] | None = None) -> Any:
        if state is None and self._variables:
            hint = "call it as f(inputs, f.initial_state), which also returns the new state"
            raise error("missing-input", "the model keeps state between calls", hint=hint)
        parts = dict(inputs), dict(state or {})
        is_traced = any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(parts))
        if is_traced and not jax.config.jax_enable_x64:
            self._require_no_float64()
        # Otherwise JAX would cut the model's inputs and outputs to 32 bits.
        with jax.enable_x64(jax.config.jax_enable_x64 or (bool(self._wide) and not is_traced)):
            arrays = ({name: jax.numpy.asarray(x) for name, x in part.items()} for part in parts)
            outputs, new_state = self._traced(*arrays)
        return outputs if state is None else (outputs, new_state)

    def _require_no_float64(self) -> None:
        for name in (name for name, x in self._wide.items() if not x.dtype.is_integer):
            message = f"'{name}' holds float64, which JAX cuts to float32 while it traces"
            hint = "call jax.config.update('jax_enable_x64', True) first"
            raise error("unsupported-precision", message, hint=hint)

    def _trace(self, inputs: Mapping[str, Any], state: Mapping[str, Any]) -> Any:
        given: dict[Value, Any] = {}
        for arrays, wanted in ((inputs, named_inputs(self._function)), (state, self._variables)):
            as_feeds({name: _stand_in(x) for name, x in arrays.items()}, wanted)
            given |= {value: arrays[name] for name, value in wanted.items()}
        arguments = [given[x] for x in self._function.body.arguments]
        types = (TensorType(x.shape, ScalarType.of(x.dtype)) for x in arguments)
        lowered = self._lowered(jax.config.jax_enable_x64, *types)
        results = jax_primitive.call(lowered, arguments)
        outputs = dict(zip(named_outputs(self._function), results, strict=True))
        new_state = {name: outputs.pop(x) for name, x in state_results(self._function).items()}
        return outputs, new_state

    def _lower(self, has_64_bits: bool, *types: TensorType) -> Op:
        """Inside, the model keeps its own types. At its edges they are those that JAX allows."""
        body = self._function.body
        own = [
            x.tensor_type.with_shape(t.shape) for x, t in zip(body.arguments, types, strict=True)
        ]
        function = specialized(body, body.arguments, own)
        start, end = TfBuilder(function.body, function.body.first), function.body.terminator
        for argument, type in zip(function.body.arguments, types, strict=True):
            uses, dtype, argument.type = list(argument.uses), argument.dtype, type
            cast = start.cast(argument, dtype)
            for user, index in uses:
                user.set_operand(index, cast)
        end.set_operands(
            TfBuilder.preceding(end).cast(
                x, ScalarType.of(jax.dtypes.canonicalize_dtype(x.dtype.numpy))
            )
            for x in end.operands
        )
        update_type(function)
        passes = [*pipeline.PREPARATION, *pipeline.lowering(jax.default_backend())]
        with collector_paused(), in_signature(self._function):
            PassManager().run(module_of(function), passes)
        return function


def _stand_in(traced: Any) -> Array:
    """Enough of a traced array to check its name, shape and kind. A float is no whole number."""
    return np.broadcast_to(np.array(0.5).astype(traced.dtype), traced.shape)
