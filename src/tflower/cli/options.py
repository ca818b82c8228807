"""The options that choose what to compile, which every command with a MODEL shares."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

import tflower
from tflower.cli import terminal

if TYPE_CHECKING:
    from tflower import Model

F = TypeVar("F", bound=Callable[..., None])


def _pairs(
    context: click.Context, option: click.Parameter, items: tuple[str, ...]
) -> dict[str, str | None]:
    pairs: dict[str, str | None] = {}
    for item in items:
        name, equals, value = item.partition("=")
        # A constant needs its value, which may be the empty string. A shape is optional.
        is_incomplete = not equals if option.name != "inputs" else equals and not value
        if not name or is_incomplete:
            raise click.BadParameter(f"'{item}' is not {option.metavar}")
        if name in pairs:
            raise click.BadParameter(f"'{name}' is given twice")
        pairs[name] = value if equals else None
    return pairs


_OPTIONS = [
    click.argument("path", metavar="MODEL"),
    click.option(
        "--signature",
        "signatures",
        metavar="KEY",
        multiple=True,
        help="A SavedModel's signature to use. May be repeated.",
    ),
    click.option("--tags", metavar="A,B", default="", help="Chooses among a SavedModel's graphs."),
    click.option(
        "--input",
        "inputs",
        metavar="NAME[=SHAPE]",
        multiple=True,
        callback=_pairs,
        help="Pins an input's shape: 1x224x224x3, ?x80, batch,time,80 or scalar. "
        "In a GraphDef or a SavedModel, NAME may be any node, and the graph is cut there.",
    ),
    click.option(
        "--constant",
        "constants",
        metavar="NAME=VALUE",
        multiple=True,
        callback=_pairs,
        help="Fixes an input, such as keep_prob=1 or training=false.",
    ),
    click.option(
        "--output",
        "outputs",
        metavar="NAME",
        multiple=True,
        help="One of a signature's outputs, or any node. May be repeated.",
    ),
    terminal.quiet_option,
    click.option(
        "--json",
        "as_json",
        is_flag=True,
        help="Prints one JSON object, and nothing else, on standard output.",
    ),
]


verify_option = click.option(
    "--verify",
    "effort",
    type=click.Choice(["default", "thorough"]),
    default="default",
    help="thorough tries many more inputs, and takes longer.",
)

pass_state_option = click.option(
    "--pass-state",
    "pass_states",
    metavar="PASS=STATE",
    multiple=True,
    callback=_pairs,
    help="Sets an optional pass to enabled, disabled, or fallback, where its failure is a warning.",
)


def model_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def load(path: str, tags: str, **selection: Any) -> Model:
    return tflower.load(
        path, tags=[tag.strip() for tag in tags.split(",") if tag.strip()], **selection
    )
