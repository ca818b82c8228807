"""The tables that hold each op's rules, and the decorators that fill them.

Shape rules and evaluations take an op's operands positionally, and whichever of its attributes
they need as keyword-only parameters. The keyword `op` gives the op itself.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

from tflower.dialects.op_defs import attribute
from tflower.ir.core import Block, Op, Value
from tflower.ir.dims import Shape
from tflower.ir.rewrite import RuleSet, Skip
from tflower.ir.types import Array, TensorType

if TYPE_CHECKING:
    from tflower.ops.core.builder import TfBuilder

Inferred: TypeAlias = Shape | TensorType | None
Computed: TypeAlias = Array | Any
"""What an evaluation returns: anything that NumPy can make an array of."""
Cotangent: TypeAlias = Value | Callable[[], Value | None] | None
"""For one operand. None sends nothing back; a function is called only if the operand needs it."""
Gradients: TypeAlias = Value | Sequence[Cotangent] | Skip
"""For the operands in order. Those left off the end get nothing."""
G = TypeVar("G", bound=Callable[..., Gradients])
F = TypeVar("F", bound=Callable[..., Any])
S = TypeVar("S", bound=Callable[..., Inferred | list[Any]])

SHAPE_RULES: dict[str, Callable[..., Any]] = {}
EVALUATIONS: dict[str, Callable[..., Any]] = {}
OVERWRITING_EVALUATIONS: dict[str, Callable[..., Any]] = {}
PARTIAL_EVALUATIONS: dict[str, Callable[..., Any]] = {}
NESTED_KERNELS: dict[str, Callable[..., Any]] = {}
SIMPLIFICATIONS: RuleSet[TfBuilder] = RuleSet()
DECOMPOSITIONS: RuleSet[TfBuilder] = RuleSet()
GRADIENTS: dict[str, Callable[..., Gradients]] = {}
TAKES_MISSING_COTANGENTS: set[str] = set()
WITHOUT_GRADIENT: set[str] = set()
DIFFERENTIABLE_FORMS: RuleSet[TfBuilder] = RuleSet()
ELEMENT_WISE: set[str] = set()
"""Each element of the one result depends only on the operands' elements that broadcast to it."""
COMMUTATIVE: set[str] = set()

simplification = SIMPLIFICATIONS.on
"""A rewrite that suits every target."""
decomposition = DECOMPOSITIONS.on
"""An op in terms of others, for the back ends that have no form of their own for it."""
differentiable_form = DIFFERENTIABLE_FORMS.on
"""An op in terms of others, only to be differentiated. A decomposition serves as one too."""


def _adder(table: dict[str, Callable[..., Any]], names: tuple[str, ...]) -> Callable[[F], F]:
    def add(function: F) -> F:
        assert table.keys().isdisjoint(names), f"one of {names} is defined twice"
        table.update(dict.fromkeys(names, function))
        return function

    return add


def shape_rule(*names: str) -> Callable[[S], S]:
    """From Values to the result's shape, or a list of them for several results.

    It may raise Unknown for a fact that it lacks, and raises ValueError for shapes that clash.
    """
    return _adder(SHAPE_RULES, names)


def element_wise(*names: str) -> Callable[[S], S]:
    """Gives a shape rule, and declares that the ops compute on numbers element by element."""
    ELEMENT_WISE.update(names)
    return shape_rule(*names)


def commutative(*names: str) -> None:
    COMMUTATIVE.update(names)


def evaluation(*names: str, symbolic: bool = False) -> Callable[[F], F]:
    """From arrays, which it must not change, to the result, or a list of several.

    Results are cast to the op's types. A `symbolic` one also works on object arrays of ints and
    symbols, which lets shape arithmetic fold around unknown sizes.
    """
    add = _adder(EVALUATIONS, names)
    return (lambda function: add(partial_evaluation(*names)(function))) if symbolic else add


def overwriting_evaluation(*names: str) -> Callable[[F], F]:
    """A second evaluation, for when nothing else holds the first operand, so that it may change."""
    return _adder(OVERWRITING_EVALUATIONS, names)


def partial_evaluation(*names: str) -> Callable[[F], F]:
    """Like an evaluation, but on partly known sizes. Raises TypeError where it needs more."""
    return _adder(PARTIAL_EVALUATIONS, names)


def nested_kernel(*names: str) -> Callable[[F], F]:
    """For an op that runs other ops or waits for them, and so never folds.

    From the op and its `Scope`, to a function on arrays, or to None if it cannot run there.
    """
    return _adder(NESTED_KERNELS, names)


def gradient(*names: str, zeros: bool = True) -> Callable[[G], G]:
    """From a builder, the op and one cotangent for each result, to those of the operands.

    A result that nothing depends on has zeros, or None with `zeros=False`; an integer has None.
    If the rule skips or raises Unknown, the op's differentiable forms are tried.
    """
    TAKES_MISSING_COTANGENTS.update(() if zeros else names)
    return _adder(GRADIENTS, names)


def no_gradient(*names: str) -> None:
    """For ops with float results through which nothing flows back, such as ZerosLike."""
    WITHOUT_GRADIENT.update(names)


class Scope(Protocol):
    """The interpreter, as a nested kernel sees it."""

    def runner(self, block: Block, captured: Sequence[Value] = ()) -> Callable[..., list[Any]]: ...

    def function_runner(self, op: Op, name: str) -> Callable[..., list[Any]]: ...

    def state(self, name: str) -> Any: ...

    def decide(self, op: Op, selector: Any) -> None: ...

    def observe(self, op: Op, results: Sequence[Any]) -> Sequence[Any]: ...


def bind(function: Callable[..., Any], op: Op) -> Callable[..., Any]:
    """Supplies the keyword-only parameters. One with a default may be absent from the op."""
    names, defaults = _keywords(function)
    if not names:
        return function
    keywords = {}
    for name in names:
        try:
            keywords[name] = op if name == "op" else attribute(op, name)
        except KeyError:
            if name not in defaults:
                raise ValueError(f"the attribute '{name}' is missing") from None
    return functools.partial(function, **keywords) if keywords else function


@functools.cache
def _keywords(function: Callable[..., Any]) -> tuple[tuple[str, ...], dict[str, Any]]:
    if (code := getattr(function, "__code__", None)) is None:
        return (), {}
    names = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
    return names, function.__kwdefaults__ or {}
