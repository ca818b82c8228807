"""Builds the tf module that computes what a tfl module does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tflower.dialects import tfl
from tflower.dialects.tf import IF, WHILE, YIELD
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Region, Unknown, Value
from tflower.ir.diagnostics import error
from tflower.ir.dims import ANY
from tflower.ir.symbols import (
    entry_functions,
    function_named,
    new_function,
    new_module,
    symbol_table,
)
from tflower.ir.types import QuantizedType, TensorType
from tflower.ops.builder import TfBuilder
from tflower.ops.inference import infer
from tflower.ops.registry import bind
from tflower.tflite.flex import delegated
from tflower.tflite.raising.quantized import stored_type, to_real, to_stored
from tflower.tflite.raising.recurrent import STATES
from tflower.tflite.raising.rules import RAISINGS, activated
from tflower.tflite.raising.sparse import densified
from tflower.tflite.raising.state import Globals
from tflower.tflite.state import INITIALIZES

_ON_STORED_VALUES = {"tfl.bitcast", "tfl.cast", "tfl.rank", "tfl.shape"}
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)
"""What a rule raises when its op has the wrong operands or options."""


class Raised(NamedTuple):
    module: Op
    """It has the same signatures. Quantized tensors are their stored integers."""
    values: dict[Value, Value]
    """The counterpart of each value of the source. Several may share one."""


def raised(module: Op) -> Raised:
    """Leaves `module` as it is. An op with no rule is copied, for the interpreter to refuse."""
    raiser = _Raiser(module)
    for function in entry_functions(module):
        if INITIALIZES not in function.attrs:
            raiser.target.body.insert(raiser.function(function))
    raiser.globals.initialize([raiser.function(f) for f in list(raiser.initializers)])
    return Raised(raiser.target, raiser.values)


def _rank_only(value: Value) -> TensorType:
    """Past a file's inputs, stated sizes are only hints: LiteRT works them out again."""
    type = stored_type(value.tensor_type)
    return type if type.shape is None else type.with_shape([ANY] * len(type.shape))


def _plain_constant(constant: Constant) -> Constant:
    if (type := stored_type(constant.type)) is constant.type:
        return constant
    return Constant(type, lambda: constant.array().astype(type.dtype.numpy, copy=False))


class _Raiser:
    def __init__(self, source: Op) -> None:
        self.target, self.symbols = new_module(), symbol_table(source)
        self.globals = Globals(source, self.target)
        self.values: dict[Value, Value] = {}
        self.initializers: dict[Op, None] = {}
        self._depth = 0

    def function(self, function: Op) -> Op:
        body = Block(stored_type(x.tensor_type) for x in function.body.arguments)
        results = self._block(TfBuilder(body), function.body, body.arguments)
        attrs = {key: x for key, x in function.attrs.items() if not key.startswith("tfl.")}
        return new_function(attrs["sym_name"], body, results, attrs, function.location)

    def _block(self, outer: TfBuilder, block: Block, arguments: Sequence[Value]) -> list[Value]:
        """Adds the block's ops where `outer` adds, and returns what the block yields."""
        self.values.update(zip(block.arguments, arguments, strict=True))
        for op in block:
            if op is block.terminator or op.name == tfl.NO_VALUE:
                continue
            tf = TfBuilder(outer.block, None, op.location)
            try:
                self.values.update(zip(op.results, self._op(tf, op), strict=True))
            except Unknown:
                self.values.update(zip(op.results, self._copy(tf, op), strict=True))
            except _MALFORMED as fault:
                message = f"the operands or options of {op.name} make no sense: {fault}"
                raise error("bad-graph", message, op.location, op=op.name) from None
        return [self._stored(outer, value) for value in block.terminator.operands]

    def _stored(self, tf: TfBuilder, value: Value) -> Value:
        found = self.values[value]
        if tfl.is_state(value):
            return tf.ReadVariableOp(found, dtype=stored_type(value.tensor_type).dtype)
        return found

    def _operands(self, tf: TfBuilder, op: Op) -> list[Value]:
        return [self._stored(tf, x) for x in op.operands if x.type is not types.none]

    def _op(self, tf: TfBuilder, op: Op) -> Sequence[Value]:
        if op.info.constant and (constant := op.result.constant) is not None:
            return [tf.const(_plain_constant(constant))]
        match op.name:
            case "tfl.var_handle" | "tfl.hashtable":
                return [self.globals.handle(tf, op)]
            case tfl.TENSOR if tfl.is_state(op.result):
                return [self.globals.changed_in_place(tf, op.result)]
            case tfl.TENSOR:
                return [tf.const(_plain_constant(densified(op.result)))]
            case "tfl.custom":
                return self._flex(tf, op)
            case "tfl.read_variable":
                dtype = stored_type(op.result.tensor_type).dtype
                return self._ranked(op, [tf.ReadVariableOp(*self._operands(tf, op), dtype=dtype)])
            case "tfl.assign_variable":
                return tf.call("AssignVariableOp", *self._operands(tf, op))
            case "tfl.call_once":
                self.initializers[self._callee(op, "session_init_function")] = None
                return []
            case "tfl.stablehlo_composite" | "func.call":
                return self._inlined(tf, op)
            case "tfl.if" | "tfl.while" | "tf.IfRegion" | "tf.WhileRegion":
                return self._control_flow(tf, op)
        return self._ranked(op, self._by_rule(tf, op))

    def _by_rule(self, tf: TfBuilder, op: Op) -> list[Value]:
        if op.name not in RAISINGS:
            raise Unknown("there is no rule")
        operands = [
            None if x.type is types.none else self._operand(tf, op, x)
            for x in tfl.true_operands(op)
        ]
        outcome = bind(RAISINGS[op.name], op)(tf, *operands)
        results = [outcome] if isinstance(outcome, Value) else list(outcome)
        if op.name in STATES:
            for index, new in zip(STATES[op.name], results[1:], strict=True):
                self._change_in_place(tf, op.operands[index], new)
            results = results[:1]
        elif tfl.ACTIVATION in op.attrs:
            results = [activated(tf, results[0], op.attrs[tfl.ACTIVATION])]
        pairs = zip(results, op.results, strict=True)
        return [to_stored(tf, x, result.tensor_type) for x, result in pairs]

    def _operand(self, tf: TfBuilder, op: Op, x: Value) -> Value:
        """An op that gives plain integers of its operand's kind only moves the stored ones."""
        stored = self._stored(tf, x)
        moves = x.dtype in (types.i8, types.ui8, types.i16) and any(
            y.dtype is x.dtype and not isinstance(y.tensor_type.element, QuantizedType)
            for y in op.results
        )
        is_kept = moves or op.name in _ON_STORED_VALUES
        return stored if is_kept else to_real(tf, stored, x.tensor_type)

    def _change_in_place(self, tf: TfBuilder, state: Value, new: Value) -> None:
        if tfl.is_state(state):
            new = tf.Reshape(new, tf.Shape(self._stored(tf, state)))
            tf.call("AssignVariableOp", self.values[state], to_stored(tf, new, state.tensor_type))

    def _ranked(self, op: Op, results: list[Value]) -> list[Value]:
        for stated, result in zip(op.results, results, strict=True):
            if not result.has_rank and result.op is not None:
                result.type = _rank_only(stated)
        return results

    def _flex(self, tf: TfBuilder, op: Op) -> list[Value]:
        name, attrs = delegated(op)
        unranked = [stored_type(result.tensor_type).with_shape(None) for result in op.results]
        infer(new := tf.create(name, self._operands(tf, op), unranked, attrs))
        return self._ranked(op, new.results)

    def _callee(self, op: Op, attribute: str) -> Op:
        return function_named(op.attrs[attribute].name, op, self.symbols, self._depth)

    def _inlined(self, tf: TfBuilder, op: Op) -> list[Value]:
        callee = self._callee(op, op.info.callee or "decomposition_subgraph_index")
        self._depth += 1
        results = self._block(tf, callee.body, self._operands(tf, op))
        self._depth -= 1
        return results

    def _control_flow(self, tf: TfBuilder, op: Op) -> list[Value]:
        is_loop, operands = op.name in ("tfl.while", WHILE), self._operands(tf, op)
        regions: list[Region] = []
        for source in (region.blocks[0] for region in op.regions):
            block = Block(map(_rank_only, source.arguments) if is_loop else ())
            inner = TfBuilder(block, None, op.location)
            results = self._block(inner, source, block.arguments if is_loop else operands[1:])
            if is_loop and not regions:
                results = [inner.reshape(results[0], ())]
            inner.create(YIELD, results)
            regions.append(Region(block))
        name, given = (WHILE, operands) if is_loop else (IF, [tf.reshape(operands[0], ())])
        result_types = map(_rank_only, op.results)
        return tf.create(name, given, result_types, {"is_stateless": False}, regions).results

    def _copy(self, tf: TfBuilder, op: Op) -> list[Value]:
        name = f"{op.name}.{op.attrs['custom_code']}" if "custom_code" in op.attrs else op.name
        result_types = [stored_type(result.tensor_type) for result in op.results]
        attrs = dict(op.attrs) if op.name.startswith("tf.") else {}
        return tf.create(name, self._operands(tf, op), result_types, attrs).results
