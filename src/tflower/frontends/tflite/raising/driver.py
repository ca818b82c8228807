"""Builds the tf module that computes what a tfl module does."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple, cast

from tflower.backends.tflite import blockwise
from tflower.backends.tflite.flex import delegated
from tflower.backends.tflite.lower.detection import detection_options, is_detection
from tflower.backends.tflite.state import INITIALIZES
from tflower.dialects import tfl
from tflower.dialects.tf import IF, WHILE, YIELD
from tflower.frontends.tflite.raising.quantized import as_symmetric, stored_type, to_real, to_stored
from tflower.frontends.tflite.raising.recurrent import states_of
from tflower.frontends.tflite.raising.rules import MALFORMED, RAISINGS, WITHOUT_MEANING, activated
from tflower.frontends.tflite.raising.sparse import densified
from tflower.frontends.tflite.raising.stablehlo import require_whole_loop
from tflower.frontends.tflite.raising.state import Globals
from tflower.ir import types
from tflower.ir.attributes import SymbolRef
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op, Region, Unknown, Value
from tflower.ir.diagnostics import Error, error
from tflower.ir.dims import ANY
from tflower.ir.symbols import (
    entry_functions,
    function_named,
    new_function,
    new_module,
    symbol_table,
)
from tflower.ir.types import QuantizedType, TensorType
from tflower.ops.control.control_flow import build_case
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.inference import infer
from tflower.ops.core.names import tfl_ops
from tflower.ops.core.registry import bind
from tflower.ops.core.semantics import NOT_RAISED
from tflower.ops.media.detection import DETECTION_CODE

_ON_STORED_VALUES = tfl_ops("bitcast cast hashtable_lookup lsh_projection rank shape")
_HYBRIDS = tfl_ops(
    "bidirectional_sequence_lstm bidirectional_sequence_rnn conv_2d embedding_lookup "
    "fully_connected lstm rnn svdf unidirectional_sequence_lstm unidirectional_sequence_rnn"
)
"""With float results, these take uint8 weights as int8, as early converters meant them."""
_CALLEES = {
    "func.call": "callee",
    "tfl.call": "subgraph",
    tfl.COMPOSITE: "decomposition_subgraph_index",
}
_MOST_INLINED_PER_OP = 200
_LOOPS = ("tfl.while", "tfl.stablehlo_while", WHILE)
_LOOP_FUNCTIONS = ("cond_subgraph_index", "body_subgraph_index")
_STATEFUL = {"is_stateless": False}


class Raised(NamedTuple):
    module: Op
    """It has the same signatures. Quantized tensors are their stored integers."""
    values: dict[Value, Value]
    """The counterpart of each value of the source. Several may share one."""


def raised(module: Op, *, finds_loop_shapes: bool = False) -> Raised:
    """Leaves `module` as it is. An op with no rule is copied, for the interpreter to refuse."""
    raiser = _Raiser(module, finds_loop_shapes)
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
    def __init__(self, source: Op, finds_loop_shapes: bool) -> None:
        self.target, self.symbols = new_module(), symbol_table(source)
        self.globals = Globals(source, self.target)
        self.values: dict[Value, Value] = {}
        self._spare_ops = _MOST_INLINED_PER_OP * len(source.walk())
        self.initializers: dict[Op, None] = {}
        self._depth, self._finds_loop_shapes = 0, finds_loop_shapes

    def function(self, function: Op) -> Op:
        body = Block(stored_type(x.tensor_type) for x in function.body.arguments)
        results = self._block(TfBuilder(body), function.body, body.arguments)
        attrs = {key: x for key, x in function.attrs.items() if not key.startswith("tfl.")}
        return new_function(attrs["sym_name"], body, results, attrs, function.location)

    def _block(self, outer: TfBuilder, block: Block, arguments: Sequence[Value]) -> list[Value]:
        """Adds the block's ops where `outer` adds, and returns what the block yields."""
        self.values.update(zip(block.arguments, arguments, strict=True))
        for op in block:
            is_spare = op.name == tfl.TENSOR and not op.result.uses
            if op is block.terminator or op.name == tfl.NO_VALUE or is_spare:
                continue
            tf = TfBuilder(outer.block, None, op.location)
            try:
                self.values.update(zip(op.results, self._op(tf, op), strict=True))
            except Unknown as reason:
                self.values.update(zip(op.results, self._copy(tf, op, str(reason)), strict=True))
            except MALFORMED as fault:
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
            case tfl.TENSOR if blockwise.is_blockwise(op.result):
                return [tf.const(blockwise.real_weights(op.result))]
            case tfl.TENSOR:
                return [tf.const(_plain_constant(densified(op.result)))]
            case "tfl.custom" if is_detection(op):
                operands = [self._operand(tf, op, x) for x in op.operands]
                return tf.call(DETECTION_CODE, *operands, **detection_options(op))
            case "tfl.custom":
                return self._flex(tf, op)
            case "tfl.read_variable":
                dtype = stored_type(op.result.tensor_type).dtype
                return self._ranked(op, [tf.ReadVariableOp(*self._operands(tf, op), dtype=dtype)])
            case "tfl.assign_variable":
                return tf.call("AssignVariableOp", *self._operands(tf, op))
            case "tfl.call_once":
                self.initializers[self._callee(op, op.attrs["session_init_function"])] = None
                return []
            case name if name in _CALLEES:
                return self._inlined(tf, op, op.attrs[_CALLEES[name]], self._operands(tf, op))
            case "tfl.stablehlo_case":
                return self._case(tf, op)
            case "tfl.if" | "tf.IfRegion":
                return self._conditional(tf, op)
            case name if name in _LOOPS:
                return self._loop(tf, op)
        return self._ranked(op, self._by_rule(tf, op))

    def _by_rule(self, tf: TfBuilder, op: Op) -> list[Value]:
        if op.name not in RAISINGS:
            raise Unknown(WITHOUT_MEANING.get(op.name, ""))
        operands = [
            None if x.type is types.none else self._operand(tf, op, x)
            for x in tfl.true_operands(op)
        ]
        outcome = bind(RAISINGS[op.name], op)(tf, *operands)
        results = [outcome] if isinstance(outcome, Value) else list(outcome)
        if states := states_of(op):
            for index, new in zip(states, results[-len(states) :], strict=True):
                self._change_in_place(tf, op.operands[index], new)
            results = results[: -len(states)]
        elif tfl.ACTIVATION in op.attrs:
            results[0] = activated(tf, results[0], op.attrs[tfl.ACTIVATION])
        pairs = zip(results, op.results, strict=True)
        return [to_stored(tf, x, result.tensor_type) for x, result in pairs]

    def _operand(self, tf: TfBuilder, op: Op, x: Value) -> Value:
        """An op that gives plain integers of its operand's kind only moves the stored ones."""
        stored = self._stored(tf, x)
        if x.dtype is types.ui8 and op.name in _HYBRIDS and op.results[0].dtype.is_float:
            return to_real(tf, tf.Bitcast(stored, type=types.i8), as_symmetric(x.tensor_type))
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

    def _callee(self, op: Op, symbol: SymbolRef) -> Op:
        return function_named(symbol.name, op, self.symbols, self._depth)

    def _inlined(
        self, tf: TfBuilder, op: Op, symbol: SymbolRef, arguments: Sequence[Value]
    ) -> list[Value]:
        callee = self._callee(op, symbol)
        self._spare_ops -= len(callee.walk())
        if self._spare_ops < 0:
            raise error("bad-graph", "its subgraphs run each other absurdly often", op.location)
        self._depth += 1
        try:
            return self._block(tf, callee.body, arguments)
        finally:
            self._depth -= 1

    def _case(self, tf: TfBuilder, op: Op) -> list[Value]:
        index, *passed = self._operands(tf, op)
        branches = [
            functools.partial(self._inlined, op=op, symbol=symbol, arguments=passed)
            for symbol in op.attrs["branch_subgraph_indices"]
        ]
        if len(branches) == 1:
            return branches[0](tf)
        infer(new := build_case(tf, tf.reshape(index, ()), branches))
        return self._ranked(op, new.results)

    def _region(self, op: Op, index: int, given: Sequence[Value | TensorType]) -> Region:
        """A loop's region is given the types of its arguments, and a branch the outer values."""
        block = Block(x for x in given if isinstance(x, TensorType))
        inner = TfBuilder(block, None, op.location)
        arguments = cast(list[Value], block.arguments or given)
        if op.regions:
            results = self._block(inner, op.regions[index].blocks[0], arguments)
        else:
            results = self._inlined(inner, op, op.attrs[_LOOP_FUNCTIONS[index]], arguments)
        is_condition = op.name in _LOOPS and not index
        inner.create(YIELD, [inner.reshape(results[0], ())] if is_condition else results)
        return Region(block)

    def _conditional(self, tf: TfBuilder, op: Op) -> list[Value]:
        condition, *passed = self._operands(tf, op)
        regions = [self._region(op, index, passed) for index in range(2)]
        result_types = map(_rank_only, op.results)
        new = tf.create(IF, [tf.reshape(condition, ())], result_types, dict(_STATEFUL), regions)
        infer(new)
        return new.results

    def _loop(self, tf: TfBuilder, op: Op) -> list[Value]:
        initial, carried = self._operands(tf, op), list(map(_rank_only, op.results))
        if op.name == "tfl.stablehlo_while":
            require_whole_loop(op, *(self._callee(op, op.attrs[key]) for key in _LOOP_FUNCTIONS))
            # StableHLO's loops keep their shapes.
            carried = [x.tensor_type.erased for x in initial]
        elif self._finds_loop_shapes:
            carried = self._steady_types(op, [x.tensor_type.erased for x in initial]) or carried
        regions = [self._region(op, index, carried) for index in range(2)]
        return tf.create(WHILE, initial, carried, dict(_STATEFUL), regions).results

    def _steady_types(self, loop: Op, initial: list[TensorType]) -> list[TensorType] | None:
        """The initial types, if a trial of the body gives them back. Inner loops get no trial."""
        self._finds_loop_shapes = False
        try:
            trial = Op(WHILE, regions=[self._region(loop, 1, initial)])
        except Error:
            return None
        finally:
            self._finds_loop_shapes = True
        following = [x.tensor_type.erased for x in trial.body.terminator.operands]
        trial.erase()
        return initial if following == initial else None

    def _copy(self, tf: TfBuilder, op: Op, reason: str) -> list[Value]:
        name = f"{op.name}.{op.attrs['custom_code']}" if "custom_code" in op.attrs else op.name
        result_types = [stored_type(result.tensor_type) for result in op.results]
        attrs = dict(op.attrs) if op.name.startswith("tf.") else {}
        attrs |= {NOT_RAISED: reason} if reason and op.name.startswith("tfl.") else {}
        return tf.create(name, self._operands(tf, op), result_types, attrs).results
