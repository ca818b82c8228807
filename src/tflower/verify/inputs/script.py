"""What is asked of the choice of inputs, and what it gives."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from tflower.ir.core import Value
from tflower.ir.types import Array
from tflower.runtimes.runtime import Calls, Feed, Runtime

if TYPE_CHECKING:
    from tflower.verify.inputs.values import Usages

Effort: TypeAlias = Literal["default", "thorough"]
REAL_INPUTS = "give real inputs with --verify-inputs"


@dataclass(frozen=True)
class Needs:
    inputs: Mapping[str, Mapping[str, Value]]
    """By signature and name, in types that every side takes.

    They may be narrower than the source's: a size may be pinned, and a float may be quantized.
    """
    given: Calls = ()
    """A signature that has any of these gets no others."""
    usages: Usages | None = None
    """If the caller has simplified the model already."""
    reset: str | None = None
    """The signature that starts a model with state afresh, if the other side has one."""
    repeats: bool = False
    """The other side may keep state that the source lacks, so calls must be made again."""
    effort: Effort = "default"
    runtimes: Sequence[Runtime] = ()
    """Those that will repeat the calls. With none, no empty input or infinite output is tried."""
    announce: Callable[[Sequence[Call]], None] = field(default=lambda calls: None)
    """Hears the calls that the script is likely to start with, before the source makes the last."""


class Call(NamedTuple):
    signature: str
    feed: Feed
    expected: Mapping[str, Array]
    is_given: bool = False
    is_harsh: bool = False
    """Its values or its sizes were chosen to be unusual."""


@dataclass
class Coverage:
    """What the calls of one signature reach. Their number and their sizes are plain from them."""

    branches: int = 0
    """Each side of a conditional is one; a loop has two, for no step and for several."""
    branches_taken: int = 0
    values: list[str] = field(default_factory=list)
    """The kinds that were fed, in a word or two each, such as "ties"."""
    not_reached: list[str] = field(default_factory=list)
    """Phrases that name nodes, such as "the else branch of 'cond'"."""


@dataclass
class Script:
    """The other model must repeat `calls`, in order, from its initial state."""

    calls: list[Call] = field(default_factory=list)
    obstacles: dict[str, str] = field(default_factory=dict)
    """By signature: why it cannot be compared, or not wholly."""
    coverage: dict[str, Coverage] = field(default_factory=dict)
