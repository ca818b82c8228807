"""What the IR needs to know of each op. Dialects supply it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tflower.ir.core import Op
    from tflower.ir.text.parser import OpState, Parser
    from tflower.ir.text.printer import Printer


@dataclass(frozen=True, slots=True, kw_only=True)
class OpInfo:
    is_registered: bool = True
    pure: bool = False
    """The results depend on the operands alone, and it changes nothing: it may fold or merge."""
    read_only: bool = False
    """It is not pure, but may be dropped when unused."""
    constant: bool = False
    """Its one result is its `value` attribute."""
    terminator: bool = False
    isolated: bool = False
    """Its regions use no value from outside."""
    transparent: bool = False
    """It runs its one block in place, and the terminator's operands are its results."""
    callee: str | None = None
    """For a plain call, the attribute that names the function."""
    parent: str | None = None
    inherent: Collection[str] | Callable[[str], bool] = ()
    """The attributes that print in `<{...}>`."""
    default_dialect: str | None = None
    result_names: Callable[[Op], Sequence[tuple[str, int]]] | None = None
    """The name and size of each group of results, for printing."""
    parse: Callable[[Parser, OpState], None] | None = None
    print: Callable[[Printer, Op], None] | None = None
    verify: Callable[[Op], Iterable[str | tuple[Op, str]]] | None = None
    """Yields what is wrong with the op, or with an op in its regions."""


UNREGISTERED = OpInfo(is_registered=False)


@dataclass(frozen=True)
class Dialect:
    name: str
    lookup: Callable[[str], OpInfo | None]
    """From an op's name without the dialect's."""
    types: Collection[str] | None = None
    """The names of its types, if they are all known."""
    verify_module: Callable[[Op], Iterable[tuple[Op, str]]] | None = None
    """Yields what is wrong with the dialect's attributes, in a module whose ops are sound."""


_dialects: dict[str, Dialect] = {}
_infos: dict[str, OpInfo] = {}


def register(dialect: Dialect) -> None:
    _dialects[dialect.name] = dialect
    _infos.clear()


def dialects() -> list[Dialect]:
    return list(_dialects.values())


def find_dialect(name: str) -> Dialect | None:
    return _dialects.get(name)


def op_info(name: str) -> OpInfo:
    if (info := _infos.get(name)) is None:
        prefix, _, rest = name.partition(".")
        dialect = _dialects.get(prefix)
        info = _infos[name] = (dialect and dialect.lookup(rest)) or UNREGISTERED
    return info
