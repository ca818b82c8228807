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
        shown = [x for x in self.operands if x.operands or x.kind != self.kind]
        if not shown:
            return "always" if self.kind == AND else "never"
        if depth > _DEEPEST_SHOWN:
            return "..."
        parts = [operand.describe(depth + 1) for operand in shown[:_MOST_SHOWN]]
        if self.kind == NOT:
            return f"not {parts[0]}"
        text = f" {self.kind} ".join(parts + ["..."] * (len(shown) > _MOST_SHOWN))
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
        terms, seen = _flattened(operands, kind)
        if len(terms) == 1:
            return terms[0]
        if depth >= _DEEPEST:
            return self._junction(kind, terms)
        negations = {self.negation(term, depth + 1): term for term in terms}
        if any(x in terms or (x.kind == kind and seen.issuperset(x.operands)) for x in negations):
            return self.false if kind == AND else self.true
        # A loop that started does end, so its exit is live exactly when its start is.
        loops = [x for x in terms if kind == AND and x.kind == RECURRENCE]
        ended = {
            loop: negations[loop.operands[1]] for loop in loops if loop.operands[1] in negations
        }
        rest = [term for term in terms if term not in ended and term not in ended.values()]
        return self._factored(kind, [*rest, *(loop.operands[0] for loop in ended)], depth)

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


def _flattened(operands: Iterable[Predicate], kind: str) -> tuple[list[Predicate], set[Predicate]]:
    """The terms, and all that was met on the way to them.

    It goes one level deep, as TensorFlow does. So two predicates may differ only in a nested
    "always", and that does keep nodes apart there.
    """
    terms: list[Predicate] = []
    seen: set[Predicate] = set()
    for operand in (operand for operand in operands if operand not in seen):
        parts = dict.fromkeys(operand.operands if operand.kind == kind else [operand])
        terms += [part for part in parts if part not in seen]
        seen.update(parts, [operand])
    return terms, seen
