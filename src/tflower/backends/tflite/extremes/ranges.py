"""The values that a tfl op may give, from those of its operands.

The bounds always hold. The flags say what is plausible: any sum may overflow, but a model that
allowed for that would be mostly guards.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

import numpy as np

from tflower.backends.tflite.builtins import is_element_wise
from tflower.backends.tflite.extremes import kinds
from tflower.backends.tflite.extremes.vanishing import vanishes_with
from tflower.dialects.tfl import ACTIVATION
from tflower.formats.pieces import PIECE_BYTES, pieces
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Value
from tflower.ir.types import Array

_HUGE = 1e20
_LARGEST_EPSILON = 1e-2
_LARGEST_EXPONENT = 88
_DEEPEST_GUARD = 8


Flags: TypeAlias = int


class May:
    """Plain integers, since `enum.Flag` is slow to combine."""

    ZERO = 1
    PLUS_INFINITY = 2
    MINUS_INFINITY = 4
    NAN = 8
    HUGE = 16
    """It holds a finite constant such as a mask of -1e30."""
    RAW = 32
    """It is the caller's data, which no layer has brought to an ordinary size."""
    FED = 64
    """It is the caller's very numbers."""


NOTHING = 0
INFINITE = May.PLUS_INFINITY | May.MINUS_INFINITY
NOT_FINITE = INFINITE | May.NAN
_CARRIED = May.NAN | May.HUGE | May.RAW
_LARGE = May.HUGE | May.RAW | May.FED


class Range(NamedTuple):
    low: float = -math.inf
    high: float = math.inf
    may: Flags = May.ZERO

    def tidied(self) -> Range:
        """Without the flags that the bounds rule out."""
        low, high, may = self
        if low == -math.inf and high == math.inf:
            return self
        may &= ~May.MINUS_INFINITY if low > -math.inf else may
        may &= ~May.PLUS_INFINITY if high < math.inf else may
        may &= ~May.ZERO if low > 0 or high < 0 else may
        return Range(low, high, may if max(-low, high) >= _HUGE else may & ~_LARGE)

    def within(self, low: float, high: float) -> Range:
        """After clipping."""
        zero = May.ZERO if 0 in (low, high) else NOTHING
        ends = (min(max(end, low), high) for end in (self.low, self.high))
        return Range(next(ends), next(ends), self.may | zero).tidied()

    def without(self, flags: Flags) -> Range:
        return Range(self.low, self.high, self.may & ~flags)

    def negated(self) -> Range:
        is_one_sided = self.may & INFINITE not in (NOTHING, INFINITE)
        return Range(-self.high, -self.low, self.may ^ INFINITE if is_one_sided else self.may)


ORDINARY = Range()
Lookup: TypeAlias = Callable[[Value], Range]


def joined(ranges: Iterable[Range]) -> Range:
    lows, highs, flags = zip(*(list(ranges) or [ORDINARY]), strict=True)
    return Range(min(lows), max(highs), functools.reduce(operator.or_, flags))


def range_of_constant(constant: Constant) -> Range:
    if not constant.size or constant.type.dtype.numpy.kind not in "fiub":
        return ORDINARY
    single = constant.single_value()
    if single is None and constant.nbytes > PIECE_BYTES:
        return _range_of_pieces([*map(_range_of_array, pieces(constant.array()))])
    return _range_of_array(constant.array() if single is None else single)


def _range_of_pieces(parts: list[Range]) -> Range:
    whole = joined(parts)
    return Range(may=whole.may) if whole.may & May.NAN else whole


def _range_of_array(array: Array) -> Range:
    low, high = float(array.min()), float(array.max())
    may = NOTHING if low > 0 or array.all() else May.ZERO
    if not (low > -_HUGE and high < _HUGE):
        tests = {
            May.NAN: np.isnan(array),
            May.PLUS_INFINITY: array == np.inf,
            May.MINUS_INFINITY: array == -np.inf,
            May.HUGE: np.isfinite(array) & (np.abs(array) >= _HUGE),
        }
        for flag, found in tests.items():
            may |= flag if found.any() else NOTHING
    return Range(may=may) if math.isnan(low) else Range(low, high, may)


def range_of_result(op: Op, known: Lookup, is_tested: bool) -> Range:
    """Where the model tests for infinity or NaN further on, it expects even unlikely ones."""
    name = kinds.name_of(op)
    if name in kinds.LAYERS:
        data = (known(x) for x in op.operands if x.constant is None) if is_tested else ()
        result = _mixture(joined(data)).without(_LARGE)
    elif name == "select_v2":
        result = joined(ranges_of_branches(op, known, is_tested))
    elif name in kinds.MOVES:
        data = (known(x) for x in op.operands if x is op.operands[0] or _is_like(x, op.results[0]))
        result = joined([*data, Range(0, 0)] if name in kinds.ADD_ZEROS else data)
        if name == "max_pool_2d":  # TensorFlow's starts from the lowest finite number too.
            result = result.without(May.MINUS_INFINITY)
    else:
        operands = [known(x) for x in op.operands]
        result = _computed(name, op, operands, is_tested).without(May.FED)
        if is_tested and name in kinds.CANCELLING and any(x.may & May.HUGE for x in operands):
            result = Range(result.low, result.high, result.may | INFINITE)
    clamp = kinds.CLAMPS.get(op.attrs.get(ACTIVATION, name).lower())
    return result.within(*clamp) if clamp else result.tidied()


def ranges_of_branches(select: Op, known: Lookup, is_tested: bool) -> list[Range]:
    """Of the elements that it takes from each."""
    condition, *branches = select.operands
    return [
        _assuming(_implied(condition, holds, known), known, is_tested)(branch)
        for branch, holds in zip(branches, (True, False), strict=True)
    ]


def _is_like(x: Value, result: Value) -> bool:
    return kinds.is_float(x) == kinds.is_float(result)


def _computed(name: str, op: Op, operands: list[Range], is_tested: bool) -> Range:
    a, b = (*operands, ORDINARY, ORDINARY)[:2]
    is_wild = is_tested or bool(a.may & (_LARGE | INFINITE))
    underflow = May.ZERO if is_wild and a.low < -_LARGEST_EXPONENT else NOTHING
    # Whoever adds an epsilon knows that the rest is not negative.
    invalid = May.NAN if a.low < 0 and (is_tested or a.may & May.ZERO) else NOTHING
    match name:
        case "add":
            is_padded = not is_tested and 0 < b.low <= b.high <= _LARGEST_EPSILON
            return _sum(a, b).without(May.ZERO if is_padded else NOTHING)
        case "sub":
            difference = _sum(a, b.negated())
            return difference.within(-math.inf, 0) if _subtracts_maximum(op) else difference
        case "mul":
            return _size(_product(a, a)) if op.operands[0] is op.operands[1] else _product(a, b)
        case "div" if kinds.is_float(op.result):
            if b.may & May.ZERO and vanishes_with(op.operands[0], op.operands[1]):
                return Range(may=_product(a, _inverse(b.without(May.ZERO))).may | May.NAN)
            return _product(a, _inverse(b))
        case "square":
            return _size(_product(a, a))
        case "squared_difference":
            return _size(_sum(a, b.negated()))._replace(low=0, high=math.inf)
        case "abs":
            return _size(a)
        case "neg":
            return a.negated()
        case "maximum" | "minimum":
            pick = max if name == "maximum" else min
            # A wide limit does not make the data huge.
            is_limit = (b.high < 0 if name == "maximum" else b.low > 0) and not a.may & INFINITE
            may = a.may | b.without(May.HUGE if is_limit else NOTHING).may
            return Range(pick(a.low, b.low), pick(a.high, b.high), may)
        case "sqrt" | "rsqrt":
            root = Range(max(a.low, 0) ** 0.5, max(a.high, 0) ** 0.5, a.may | invalid)
            return root if name == "sqrt" else _inverse(root.tidied())
        case "pow":
            return _power(a, b, op, invalid)
        case "exp":
            overflow = May.PLUS_INFINITY if is_wild else NOTHING
            low = math.exp(min(a.low, _LARGEST_EXPONENT))
            high = math.exp(a.high) if a.high < _LARGEST_EXPONENT else math.inf
            return Range(low, high, a.may & _CARRIED | underflow | overflow)
        case "log":
            pole = May.MINUS_INFINITY if a.may & May.ZERO else NOTHING
            low, high = (math.log(end) if end > 0 else -math.inf for end in (a.low, a.high))
            return Range(
                low, high, a.may & (May.NAN | May.PLUS_INFINITY) | pole | invalid | May.ZERO
            )
        case "logistic":
            return Range(0, 1, a.may & May.NAN | underflow)
        case "softmax":
            return Range(0, 1, _mixture(a).may & May.NAN | underflow)
        case "log_softmax":
            return Range(-math.inf, 0, _mixture(a).may)
        case "tanh" | "sign":
            return Range(-1, 1, a.may)
        case "sin" | "cos":
            return Range(-1, 1, _mixture(a).may)
        case "sum" | "mean" | "cumsum" | "unsorted_segment_sum":
            keeps_sign = a.low >= 0 and name in ("sum", "mean")
            term = Range(may=a.may)
            return Range(a.low, math.inf, a.may) if keeps_sign else _sum(term, term)
        case "cast" if kinds.is_float(op.result) or not kinds.is_float(op.operands[0]):
            return a if kinds.is_float(op.result) else Range(may=a.may)
        case "random_uniform":
            return Range(0, 1, NOTHING)
        case "shape":
            # What is divided by the size of an empty tensor is itself empty, or zero.
            return Range(0, math.inf, NOTHING)
        case "ceil" | "floor" | "round":
            return Range(a.low - 1, a.high + 1, a.may | May.ZERO)
        case "relu" | "relu6" | "relu_n1_to_1":
            return a
    if not any(map(kinds.is_float, op.results)):
        return Range(0, 1) if name in kinds.COMPARISONS else ORDINARY
    return _mixture(joined(operands))


def _subtracts_maximum(op: Op) -> bool:
    largest = op.operands[1].producer("tfl.reduce_max")
    return bool(largest and largest.operands[0] is op.operands[0] and largest.attrs["keep_dims"])


def _mixture(x: Range) -> Range:
    """For an op of which nothing more is known."""
    return Range(may=x.may | May.ZERO | (NOT_FINITE if x.may & INFINITE else NOTHING))


def _size(x: Range) -> Range:
    infinity = May.PLUS_INFINITY if x.may & INFINITE else NOTHING
    return Range(max(x.low, -x.high, 0), max(-x.low, x.high), x.may | infinity).tidied()


def _sum(a: Range, b: Range) -> Range:
    cancels = a.may & b.negated().may & INFINITE
    keeps_sign = min(a.low, b.low) >= 0 and not a.may & b.may & May.ZERO
    may = (a.may | b.may | May.ZERO) ^ (May.ZERO if keeps_sign else NOTHING)
    low, high = a.low + b.low, a.high + b.high
    may |= May.NAN if cancels else NOTHING
    return Range(may=may) if math.isnan(low) or math.isnan(high) else Range(low, high, may)


def _product(a: Range, b: Range) -> Range:
    corners = [x * y if x and y else 0 for x in (a.low, a.high) for y in (b.low, b.high)]
    may = (a.may | b.may) & ~INFINITE
    for x, y in ((a, b), (b, a)):
        if x.may & INFINITE:
            may |= x.may & INFINITE if y.high > 0 else NOTHING
            may |= x.negated().may & INFINITE if y.low < 0 else NOTHING
            may |= May.NAN if y.may & May.ZERO else NOTHING
    return Range(min(corners), max(corners), may)


def _inverse(x: Range) -> Range:
    may = x.may & May.NAN | (May.ZERO if x.may & INFINITE else NOTHING)
    if x.may & May.ZERO:
        return Range(may=may | INFINITE)  # Zero has two signs.
    if x.low < 0 or x.high <= 0:
        return Range(may=may)
    return Range(1 / x.high, 1 / x.low if x.low else math.inf, may)


def _power(base: Range, exponent: Range, op: Op, invalid: Flags) -> Range:
    fixed = op.operands[1].filled_with()
    has_pole = base.may & May.ZERO and exponent.low < 0
    may = (base.may | exponent.may) & _CARRIED | base.may & May.ZERO
    if has_pole or base.may & INFINITE or exponent.may & (INFINITE | _LARGE):
        may |= INFINITE | May.ZERO
    is_whole = fixed is not None and float(fixed).is_integer()
    is_signed = base.low < 0 or (has_pole and is_whole)
    return Range(-math.inf if is_signed else 0, math.inf, may | (NOTHING if is_whole else invalid))


def _assuming(facts: dict[Value, Range], known: Lookup, is_tested: bool) -> Lookup:
    """Looks at the last few ops again, as in `where(b > 0, a / b, 0)`."""

    def lookup(x: Value, depth: int = _DEEPEST_GUARD) -> Range:
        if x in facts:
            return facts[x]
        op, old = x.op, known(x)
        is_clean = depth == _DEEPEST_GUARD and not old.may & NOT_FINITE
        if is_clean or not depth or op is None or not is_element_wise(op):
            return old
        if op.name == "tfl.select_v2":
            new = joined(lookup(branch, depth - 1) for branch in op.operands[1:])
        else:
            new = range_of_result(op, lambda operand: lookup(operand, depth - 1), is_tested)
        facts[x] = Range(new.low, new.high, new.may & old.may)
        return facts[x]

    return lookup if facts else known


def _implied(
    condition: Value, holds: bool, known: Lookup, depth: int = _DEEPEST_GUARD
) -> dict[Value, Range]:
    """What is known of the elements at which the condition holds, or fails."""
    if not depth or (op := condition.op) is None:
        return {}
    name = kinds.name_of(op)
    if name == "logical_not":
        return _implied(op.operands[0], not holds, known, depth - 1)
    if name == ("logical_and" if holds else "logical_or"):
        first = _implied(op.operands[0], holds, known, depth - 1)
        return first | _implied(
            op.operands[1], holds, lambda x: first.get(x) or known(x), depth - 1
        )
    if name not in kinds.COMPARISONS:
        return {}
    x, bound = op.operands
    if x is bound:
        return {x: known(x).without(May.NAN)} if holds != (name == "not_equal") else {}
    if (limit := bound.filled_with()) is None:
        return {}
    relation = name if holds else kinds.COMPARISONS[name]
    old = known(x).without(May.NAN if holds and name != "not_equal" else NOTHING)
    ends = {0: May.ZERO, math.inf: May.PLUS_INFINITY, -math.inf: May.MINUS_INFINITY}
    excluded = ends.get(limit, NOTHING) if relation in ("less", "greater", "not_equal") else NOTHING
    low = max(old.low, limit) if relation.startswith("greater") else old.low
    high = min(old.high, limit) if relation.startswith("less") else old.high
    if not low <= high:
        return {}
    new = Range(low, high, old.may & ~excluded).tidied()
    if (size := x.producer("tfl.abs")) is None:
        return {x: new}
    [signed] = size.operands
    return {x: new, signed: Range(-high, high, (new.may | new.negated().may) & known(signed).may)}
