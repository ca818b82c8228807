"""Sizes of dimensions. An unknown size has an identity, so rules can tell when two are equal."""

from __future__ import annotations

import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterable
from typing import TypeAlias

# A polynomial: each product of unknowns, as their sorted numbers, with its coefficient.
_Terms: TypeAlias = dict[tuple[int, ...], int]
_MOST_TERMS = 8
_MOST_FACTORS = 8
_numbers = itertools.count()


class Symbol:
    """An unknown size: a polynomial in the unknowns, so `t + 4 - 4` is `t` and `b * t` is `t * b`.

    `ANY` is the size about which nothing is known; arithmetic on it gives `ANY`. No value's type
    holds it, so `==` on the dimensions of values means "equal on every run".
    """

    __slots__ = ("_hash", "_terms")

    def __init__(self, terms: _Terms | None = None) -> None:
        self._terms: _Terms = {(next(_numbers),): 1} if terms is None else terms
        self._hash = hash(frozenset(self._terms.items()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Symbol) and self._terms == other._terms

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return "?"

    def __add__(self, other: Dim) -> Dim:
        if self is ANY or other is ANY:
            return ANY
        total = Counter(self._terms)
        total.update(_terms_of(other))
        return _from_terms(total)

    __radd__ = __add__

    def __mul__(self, other: Dim) -> Dim:
        if other == 0:
            return 0
        if self is ANY or other is ANY:
            return ANY
        total: Counter[tuple[int, ...]] = Counter()
        for (left, a), (right, b) in itertools.product(
            self._terms.items(), _terms_of(other).items()
        ):
            total[tuple(sorted(left + right))] += a * b
        return _from_terms(total)

    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, divisor: Dim) -> Dim:
        if self is ANY or divisor is ANY or divisor == 0:
            return ANY
        quotient = 1 if self == divisor else self._divided_by(_terms_of(divisor))
        return _quotient(self, divisor) if quotient is None else quotient

    def __rfloordiv__(self, other: Dim) -> Dim:
        return ANY if self is ANY else _quotient(other, self)

    def __mod__(self, divisor: Dim) -> Dim:
        return self - self // divisor * divisor

    def __rmod__(self, other: Dim) -> Dim:
        return other - other // self * self

    def _divided_by(self, divisor: _Terms) -> Dim | None:
        if len(divisor) > 1:
            return None
        [(factors, scale)] = divisor.items()
        quotient: _Terms = {}
        for term, coefficient in self._terms.items():
            rest = Counter(term)
            rest.subtract(factors)
            # Only the constant term may leave a remainder: (2t + 1) // 2 is t.
            if min(rest.values(), default=0) < 0 or (term and coefficient % scale):
                return None
            quotient[tuple(sorted(rest.elements()))] = coefficient // scale
        return _from_terms(quotient)


Dim: TypeAlias = int | Symbol
Shape: TypeAlias = tuple[Dim, ...]
ANY = Symbol()


class _Quotient(int):
    """The number of an unknown that is one size divided by another."""

    operands: tuple[Dim, Dim]


@functools.lru_cache(maxsize=4096)
def _quotient(left: Dim, right: Dim) -> Symbol:
    """A result that is no polynomial is a new unknown, but the same one each time."""
    number = _Quotient(next(_numbers))
    number.operands = left, right
    return Symbol({(number,): 1})


def formula(dim: Dim, names: dict[int, int]) -> str:
    """Such as `2*s0+1`. `names` numbers the unknowns as they first appear."""

    def factor(number: int) -> str:
        if isinstance(number, _Quotient):
            return "(({})//({}))".format(*(formula(x, names) for x in number.operands))
        return f"s{names.setdefault(number, len(names))}"

    terms = (
        "*".join([str(scale)] * (scale != 1 or not term) + sorted(map(factor, term)))
        for term, scale in _terms_of(dim).items()
    )
    return "any" if dim is ANY else "+".join(sorted(terms))


def _terms_of(dim: Dim) -> _Terms:
    return dim._terms if isinstance(dim, Symbol) else {(): int(dim)}


def _from_terms(terms: _Terms) -> Dim:
    terms = {term: coefficient for term, coefficient in terms.items() if coefficient}
    if not any(terms):
        return terms.get((), 0)
    too_long = len(terms) > _MOST_TERMS or max(map(len, terms)) > _MOST_FACTORS
    return ANY if too_long else Symbol(terms)


def product(dims: Iterable[Dim]) -> Dim:
    result: Dim = math.prod(dims)
    return result


def total(dims: Iterable[Dim]) -> Dim:
    result: Dim = 0
    for dim in dims:
        result = result + dim
    return result


def from_sizes(sizes: Iterable[int | None]) -> Shape:
    """Reads the convention of files and users, where None or a negative size is unknown."""
    return tuple([ANY if size is None or size < 0 else size for size in sizes])


def may_equal(a: Dim, b: Dim) -> bool:
    return a == b or isinstance(a, Symbol) or isinstance(b, Symbol)


def can_be_zero(dim: Dim) -> bool:
    """Any unknown can, but `t + 1` cannot."""
    terms = _terms_of(dim)
    return terms.get((), 0) <= 0 or min(terms.values()) < 0


def unknowns_in(dim: Dim) -> set[Dim]:
    return {Symbol({(number,): 1}) for term in _terms_of(dim) for number in term}


def is_product(dim: Dim) -> bool:
    """Such a size is zero exactly when one of its unknowns is."""
    return isinstance(dim, Symbol) and len(_terms_of(dim)) == 1


def better_known(a: Dim, b: Dim) -> Dim:
    """Of two descriptions of one size, the more telling; `a` if they tie."""
    return b if a is ANY or (isinstance(b, int) and not isinstance(a, int)) else a
