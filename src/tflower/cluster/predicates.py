"""Conditions under which a node runs. They are simplified and shared, so `is` compares them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

AND, OR, NOT, SYMBOL, RECURRENCE = "and", "or", "not", "symbol", "recurrence"
# Simplifying can take exponential time. Past this depth, a predicate is left as it is.
_DEEPEST = 8
_DEEPEST_SHOWN, _MOST_SHOWN = 3, 4


@dataclass(frozen=True, eq=False)
class Predicate:
    """A recurrence's operands are a start and a step: it holds in a loop's first iteration if the
    start does, and in each further one for as long as the step has held."""

    kind: str
    operands: tuple[Predicate, ...]
    text: str
    number: int

    def mentions(self, other: Predicate) -> bool:
        seen, pending = {self}, [self]
        while pending:
            pending += (new := set(pending.pop().operands) - seen)
            seen |= new
        return other in seen

    def describe(self, depth: int = 0) -> str:
        if self.text:
            return self.text
        if not self.operands:
            return "always" if self.kind == AND else "never"
        if depth > _DEEPEST_SHOWN:
            return "..."
        parts = [operand.describe(depth + 1) for operand in self.operands[:_MOST_SHOWN]]
        if self.kind == NOT:
            return f"not {parts[0]}"
        text = f" {self.kind} ".join(parts + ["..."] * (len(self.operands) > _MOST_SHOWN))
        return f"({text})" if depth else text


class Predicates:
    def __init__(self) -> None:
        self._known: dict[Hashable, Predicate] = {}
        self._negations: dict[Predicate, Predicate] = {}
        self.true, self.false = self._junction(AND, ()), self._junction(OR, ())

    def symbol(self, key: Hashable, text: str) -> Predicate:
        return self._shared(SYMBOL, (), key, text)

    def recurrence(self, start: Predicate, step: Predicate, frame: tuple[str, ...]) -> Predicate:
        return self._shared(
            RECURRENCE, (start, step), frame, f"in the loop '{''.join(frame[-1:])}'"
        )

    def all_of(self, operands: Iterable[Predicate]) -> Predicate:
        return self._combined(AND, operands, 1)

    def any_of(self, operands: Iterable[Predicate]) -> Predicate:
        return self._combined(OR, operands, 1)

    def negation(self, predicate: Predicate, depth: int = 1) -> Predicate:
        if predicate not in self._negations:
            if predicate.kind == NOT:
                negated = predicate.operands[0]
            elif predicate.kind in (AND, OR) and depth < _DEEPEST:
                operands = [self.negation(operand, depth + 1) for operand in predicate.operands]
                negated = self._combined(_dual(predicate.kind), operands, depth + 1)
            else:
                negated = self._shared(NOT, (predicate,))
            self._negations[predicate] = negated
        return self._negations[predicate]

    def _combined(self, kind: str, operands: Iterable[Predicate], depth: int) -> Predicate:
        terms = dict.fromkeys(term for operand in operands for term in _terms(operand, kind))
        if len(terms) == 1:
            return next(iter(terms))
        if depth >= _DEEPEST:
            return self._junction(kind, terms)
        for term in terms:
            if all(part in terms for part in _terms(self.negation(term, depth + 1), kind)):
                return self.false if kind == AND else self.true
        for term in (term for term in terms if kind == AND and term.kind == RECURRENCE):
            # A loop that started does end, so its exit is live exactly when its start is.
            start, step = term.operands
            if (end := self.negation(step, depth + 1)) in terms:
                rest = [other for other in terms if other not in (term, end)]
                return self._combined(AND, [*rest, start], depth + 1)
        return self._factored(kind, list(terms), depth)

    def _factored(self, kind: str, terms: list[Predicate], depth: int) -> Predicate:
        """(a and b) or (a and c) is a and (b or c), and the same with `and` and `or` swapped."""
        dual = _dual(kind)
        if not terms or any(term.kind != dual for term in terms):
            return self._junction(kind, terms)
        common = [x for x in terms[0].operands if all(x in term.operands for term in terms)]
        if not common:
            return self._junction(kind, terms)
        rests = [[x for x in term.operands if x not in common] for term in terms]
        inner = self._combined(kind, [self._combined(dual, x, depth + 1) for x in rests], depth + 1)
        return self._combined(dual, [inner, *common], depth + 1)

    def _junction(self, kind: str, terms: Iterable[Predicate]) -> Predicate:
        return self._shared(kind, tuple(sorted(terms, key=lambda term: term.number)))

    def _shared(
        self, kind: str, operands: tuple[Predicate, ...], key: Hashable = None, text: str = ""
    ) -> Predicate:
        new = Predicate(kind, operands, text, len(self._known))
        return self._known.setdefault((kind, operands, key), new)


def _dual(kind: str) -> str:
    return OR if kind == AND else AND


def _terms(predicate: Predicate, kind: str) -> tuple[Predicate, ...]:
    return predicate.operands if predicate.kind == kind else (predicate,)
