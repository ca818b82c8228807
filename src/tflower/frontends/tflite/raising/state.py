"""A file's variables and tables, as global tensors."""

from __future__ import annotations

import functools
import itertools

import numpy as np

from tflower.dialects.tf_saved_model import HANDLE_OF, global_tensor
from tflower.frontends.tflite.raising.quantized import stored_type
from tflower.interpreter.program import compile_function
from tflower.ir import types
from tflower.ir.attributes import SymbolRef
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Value
from tflower.ir.diagnostics import error
from tflower.ir.symbols import symbol_table
from tflower.ir.types import QuantizedType, TensorType, handle_type
from tflower.ops.control.control_flow import common_type
from tflower.ops.core import semantics
from tflower.ops.core.builder import TfBuilder
from tflower.ops.state.tables import Table
from tflower.ops.state.variables import state_of

_MOST_INITIAL_STEPS = 100_000


def _name(handle: Op) -> str:
    if handle.name == "tfl.hashtable":
        return f"table/{int(handle.attrs['table_id'])}"
    return f"variable/{handle.attrs.get('container', '')}/{handle.attrs['shared_name']}"


def _blank(type: TensorType, element: int = 0) -> Constant:
    shape = [size if isinstance(size, int) else 0 for size in type.shape or ()]
    return Constant.splat(b"" if type.dtype is types.string else element, type.with_shape(shape))


class Globals:
    def __init__(self, source: Op, target: Op) -> None:
        self._target = target
        self._globals: dict[str, Op] = {}
        self._in_place: dict[Value, str] = {}
        self._held: dict[str, TensorType] = {}
        for op in source.walk():
            is_access = op.name in ("tfl.read_variable", "tfl.assign_variable") and op.operands
            if is_access and (handle := op.operands[0].producer("tfl.var_handle")):
                held = stored_type([*op.operands, *op.results][-1].tensor_type)
                self._held[_name(handle)] = common_type(self._held.get(_name(handle), held), held)

    def handle(self, tf: TfBuilder, op: Op) -> Value:
        """For a VAR_HANDLE or a HASHTABLE."""
        if op.name == "tfl.hashtable":
            keys, values = (
                _blank(TensorType((0,), op.attrs[name])) for name in ("key_dtype", "value_dtype")
            )
            return self._handle(tf, _name(op), TensorType((), types.resource), values, keys)
        held = self._held.get(_name(op), TensorType(None, types.f32))
        type = handle_type(types.resource, held)
        if _name(op) not in self._held:
            type = TensorType((), types.resource)
        return self._handle(tf, _name(op), type, _blank(held))

    def changed_in_place(self, tf: TfBuilder, tensor: Value) -> Value:
        """The handle for a variable tensor, which starts as zeros. Only int8 heeds a zero point."""
        name = self._in_place.setdefault(tensor, f"state/{len(self._in_place)}")
        held, scheme = stored_type(tensor.tensor_type), tensor.tensor_type.element
        held = held.with_shape(size if isinstance(size, int) else 1 for size in held.shape or ())
        zero = scheme.zero_points[0] if isinstance(scheme, QuantizedType) else 0
        zero *= held.dtype is types.i8
        return self._handle(tf, name, handle_type(types.resource, held), _blank(held, zero))

    def _handle(
        self,
        tf: TfBuilder,
        name: str,
        type: TensorType,
        initial: Constant,
        keys: Constant | None = None,
    ) -> Value:
        if name not in self._globals:
            new = global_tensor(name, initial, keys, tf.location)
            self._globals[name] = self._target.body.insert(new, self._target.body.first)
        return tf.create(HANDLE_OF, (), [type], {"global": SymbolRef(name)}).result

    def initialize(self, functions: list[Op]) -> None:
        """Runs what CALL_ONCE would, and keeps what that leaves in each global tensor."""
        state = functools.cache(lambda name: state_of(self._globals[name]))
        steps = itertools.count()

        def guard(op: Op, operands: object) -> None:
            if next(steps) > _MOST_INITIAL_STEPS:
                raise ValueError("the file's initializer does not end")

        for function in functions:
            if function.body.arguments:
                raise error("bad-graph", "the file's initializer has inputs", function.location)
            program = compile_function(function, symbol_table(self._target), semantics)
            program.run([], state, guard=guard)
        for name, op in self._globals.items() if functions else ():
            if isinstance(holder := state(name), Table):
                op.attrs["keys"], op.attrs["value"] = map(Constant.of, holder.contents())
            else:
                op.attrs["value"] = Constant.of(np.asarray(holder.read()))
            op.attrs["type"] = op.attrs["value"].type
