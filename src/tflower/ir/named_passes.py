"""The passes that `tflower opt` offers, under TensorFlow's names for them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from tflower.ir.diagnostics import Diagnostic

PassWithOptions: TypeAlias = Callable[..., Sequence[Diagnostic] | None]
P = TypeVar("P", bound=PassWithOptions)

NAMED_PASSES: dict[str, PassWithOptions] = {}


def named_pass(flag: str) -> Callable[[P], P]:
    """The first line of the pass's docstring is its help.

    Its keyword-only parameters are its options, spelled with dashes. Each has a default, whose
    type says how it is read: a bool, an int, a float, a str, or a tuple for a list of strings.
    """

    def add(run: P) -> P:
        assert flag not in NAMED_PASSES, f"{flag} is defined twice"
        NAMED_PASSES[flag] = run
        return run

    return add
