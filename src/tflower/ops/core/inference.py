"""What can be known of one op before the model runs: its shapes, partial values and constants."""

from __future__ import annotations

import math
import weakref
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from tflower.dialects.tf import CONST
from tflower.ir import types
from tflower.ir.attributes import attribute_key
from tflower.ir.constants import SMALL, Constant
from tflower.ir.core import Block, Op, Unknown, Value
from tflower.ir.diagnostics import Error, error
from tflower.ir.dims import ANY, Symbol
from tflower.ir.types import Array, TensorType
from tflower.ops.core import semantics
from tflower.ops.core.registry import EVALUATIONS, PARTIAL_EVALUATIONS, SHAPE_RULES, bind

_LONGEST_PARTIAL = 32
_SIZE_TYPES = (types.i32, types.i64)
_FREELY_FOLDED_BYTES = 1 << 20
_MOST_GROWTH = 64
_MOST_LAZY_STEPS = 32
_MOST_GROWN_BYTES = 1 << 30
_grown_bytes: weakref.WeakKeyDictionary[Block, int] = weakref.WeakKeyDictionary()
"""By each module's block: the size of all that it has folded which no weight accounts for."""
_FAULTS = (ValueError, IndexError, ArithmeticError)
MALFORMED = (Error, *_FAULTS)
"""What a rule may raise on an op that was written by hand, and that no verifier has refused."""


def infer(op: Op) -> None:
    """Sharpens the op's result types, and its results' partial values. Raises if shapes clash."""
    if (rule := SHAPE_RULES.get(op.name)) and not (op.is_settled and _are_static(op.results)):
        try:
            inferred = bind(rule, op)(*op.operands)
            for result, found in zip(
                op.results, inferred if isinstance(inferred, list) else (inferred,), strict=False
            ):
                if isinstance(found, TensorType):
                    refine(result, found)
                else:
                    refine(result, TensorType(found, result.tensor_type.element))
            op.is_settled = _are_static(op.operands) and not op.regions
        except Unknown:
            pass
        except _FAULTS as clash:
            # A branch that would fail may be one that never runs.
            if op.parent is not None and not op.parent.info.isolated:
                return
            given = ", ".join(_describe(value) for value in op.operands[:4])
            message = f"{op.name} cannot take inputs of shapes {given}: {clash}"
            hint = "check the shapes of the model's inputs"
            raise error("shape-mismatch", message, op.location, hint=hint, op=op.name) from None
    if op.name in PARTIAL_EVALUATIONS and all(map(_is_size_like, op.results)):
        _evaluate_partially(op)


def _are_static(values: Sequence[Value]) -> bool:
    """A handle is not: more may yet be learnt of what it holds."""
    for value in values:
        type = value.type
        if not (isinstance(type, TensorType) and type.is_static) or type.dtype in semantics.HANDLES:
            return False
    return True


def result_shapes(op: Op, operands: Sequence[Any], strict: bool = False) -> list[tuple[int, ...]]:
    """The shape that each result would have on these operands, where that can be told.

    With `strict` it raises ValueError if their shapes clash, which NumPy may have overlooked.
    """
    if (
        op.name not in SHAPE_RULES
        or op.regions
        or not all(isinstance(x, np.ndarray) for x in operands)
    ):
        return []
    pairs = zip(operands, op.operands, strict=True)
    constants = [Constant.of(array, value.tensor_type.element) for array, value in pairs]
    stand_ins = [Op(CONST, (), [constant.type], {"value": constant}) for constant in constants]
    given = [stand_in.result for stand_in in stand_ins]
    trial = Op(op.name, given, [x.tensor_type.with_shape(None) for x in op.results], op.attrs)
    try:
        infer(trial)
    except Error as clash:
        if strict:
            raise ValueError(clash.diagnostics[0].message.partition(": ")[2]) from None
    finally:
        # Ops are cycles, and would keep the arrays while the collector is off.
        for stand_in in stand_ins:
            stand_in.attrs.clear()
    return [result.static_shape for result in trial.results if result.is_static]


def refine(value: Value, found: TensorType) -> None:
    known = value.tensor_type
    if known is not found:
        if not known.admits(found.shape) or _has_negative_size(found):
            raise ValueError(f"the result would be {_shape_text(found)}, not {_shape_text(known)}")
        value.type = known.refined(found)


def _has_negative_size(type: TensorType) -> bool:
    if type.is_static:
        return min(cast(tuple[int, ...], type.shape), default=0) < 0
    return any(isinstance(size, int) and size < 0 for size in type.shape or ())


def _shape_text(type: TensorType) -> str:
    return "of unknown rank" if type.shape is None else str(list(type.shape))


def _describe(value: Value) -> str:
    is_short = value.constant is not None and value.dtype.is_integer and value.constant.size <= 8
    return _shape_text(value.tensor_type) + (f"={value.ints()}" if is_short else "")


def _is_size_like(value: Value) -> bool:
    is_integer = value.is_static and value.dtype in _SIZE_TYPES
    return is_integer and math.prod(value.static_shape) <= _LONGEST_PARTIAL


def _evaluate_partially(op: Op) -> None:
    operands: list[Array | None] = []
    for value in op.operands:
        if not _is_size_like(value):
            operands.append(None)
        elif value.constant is not None:
            operands.append(value.array())
        else:
            operands.append(
                np.full(value.static_shape, ANY, object) if value.partial is None else value.partial
            )
    rule = PARTIAL_EVALUATIONS[op.name]
    if rule is EVALUATIONS.get(op.name) and any(x is None for x in operands):
        return
    try:
        outcome = bind(rule, op)(*operands)
    except (Unknown, TypeError, *_FAULTS):  # NumPy raises TypeError where a symbol will not do.
        return
    for result, partial in zip(
        op.results, outcome if isinstance(outcome, list) else [outcome], strict=True
    ):
        partial = np.asarray(partial, object)
        if partial.shape == result.shape and all(isinstance(x, int | Symbol) for x in partial.flat):
            result.partial = partial


def fold(op: Op) -> list[Constant] | None:
    """The op's results, if they are the same on every run and worth storing."""
    if not op.info.pure or not op.results or op.regions:
        return None
    if op.results[0].partial is None and op.operands and op.operands[0].constant is None:
        return None
    if all(_is_fully_known(result.partial) for result in op.results):
        return [
            Constant.of(
                np.array(cast(Array, r.partial).tolist())
                .astype(r.dtype.numpy)
                .reshape(r.static_shape)
            )
            for r in op.results
        ]
    operands = [constant for value in op.operands if (constant := value.constant) is not None]
    if len(operands) < len(op.operands) or op.name not in EVALUATIONS:
        return None
    if any(result.dtype in semantics.HANDLES for result in op.results):
        return None
    # Each fold may grow a little, so a chain of them needs a limit of its own.
    seed = max(map(_seed_bytes, operands), default=0)
    allowed = min(4 * sum(map(_bytes, operands)), _MOST_GROWTH * max(seed, _FREELY_FOLDED_BYTES))
    folded = _fold_within(op, operands, max(allowed, _FREELY_FOLDED_BYTES))
    if folded is None or not _take_room(op, folded, seed):
        return None
    for constant in folded:
        constant.seed_bytes = seed
    return folded


def _take_room(op: Op, folded: Sequence[Constant], seed: int) -> bool:
    """Many folds, each within its own limit, could together fill the memory or the disk."""
    large = (x for x in folded if x.size > SMALL or x.type.dtype is types.string)
    size = sum(_bytes(x) for x in large if x.size <= SMALL or x.single_value() is None)
    if size <= max(SMALL, _MOST_GROWTH * seed) or (block := op.block) is None:
        return True
    while (parent := block.parent) and parent.block:
        block = parent.block
    if (total := _grown_bytes.get(block, 0) + size) > _MOST_GROWN_BYTES:
        return False
    _grown_bytes[block] = total
    return True


def _seed_bytes(constant: Constant) -> int:
    if constant.seed_bytes is not None:
        return constant.seed_bytes
    return 0 if constant.size <= SMALL or constant.single_value() is not None else constant.nbytes


def _bytes(constant: Constant) -> int:
    has_text = constant.type.dtype is types.string
    return constant.nbytes + (sum(map(len, constant.array().flat)) if has_text else 0)


def _fold_within(op: Op, operands: list[Constant], allowed: int) -> list[Constant] | None:
    is_static = all(result.is_static for result in op.results)
    sizes = [math.prod(result.static_shape) for result in op.results] if is_static else []
    pairs = zip(sizes, op.results, strict=False)
    if sum(size * result.dtype.numpy.itemsize for size, result in pairs) > allowed:
        return None
    steps = 1 + sum(operand.steps for operand in operands)
    is_large = min(sizes, default=0) > SMALL and any(c.size > SMALL for c in operands)
    has_text = any(result.dtype is types.string for result in op.results)
    if is_large and steps <= _MOST_LAZY_STEPS and not has_text:
        return _fold_lazily(op, operands, steps)
    try:
        arrays = _evaluate(semantics.kernel(op), operands)
    except _FAULTS:
        return None
    # A copy of a small view lets go of the large array behind it.
    owned = [array.copy() if array.size <= SMALL else array for array in arrays]
    folded = [
        Constant.of(array, result.tensor_type.element)
        for array, result in zip(owned, op.results, strict=True)
    ]
    return folded if sum(map(_bytes, folded)) <= allowed else None


def _is_fully_known(partial: Array | None) -> bool:
    return partial is not None and all(isinstance(size, int) for size in partial.flat)


def _evaluate(kernel: Any, operands: Sequence[Constant]) -> list[Array]:
    with np.errstate(all="ignore"):
        return list(kernel(*(operand.array() for operand in operands)))


def _fold_lazily(op: Op, operands: list[Constant], steps: int) -> list[Constant]:
    kernel, location, name = semantics.kernel(op), op.location, op.name
    recipe = (name, attribute_key(op.attrs), *(operand.key for operand in operands))

    def lazy(index: int, type: TensorType) -> Constant:
        def compute() -> Array:
            try:
                return _evaluate(kernel, operands)[index]
            except _FAULTS as fault:
                raise error("run-failed", f"{name} failed: {fault}", location, op=name) from None

        return Constant(type, compute, (recipe, index, type), steps)

    return [lazy(result.index, result.tensor_type) for result in op.results]
