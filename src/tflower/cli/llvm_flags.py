"""Flags as LLVM's tools take them: one dash or two, and `-switch` or `-switch=false`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


class LlvmCommand(click.Command):
    """Declare its options with two dashes, but for `-o`, and its booleans with `switch`."""

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        options = {
            flag.lstrip("-"): (flag, option)
            for option in self.get_params(context)
            if isinstance(option, click.Option)
            for flag in option.opts
        }
        spelled, rest = [], iter(args)
        for argument in rest:
            if argument == "-" or not argument.startswith("-"):
                spelled.append(argument)
                continue
            name, equals, value = argument.lstrip("-").partition("=")
            flag, option = options.get(name, (f"--{name}", None))
            if option is None or option.is_flag:
                spelled.append(flag + equals + value)
            elif equals:
                spelled += [flag, value]
            elif option.type is click.BOOL:
                spelled += [flag, "true"]
            else:
                spelled += [flag, *(value for value in [next(rest, None)] if value is not None)]
        return super().parse_args(context, spelled)


def switch(*names: str, help: str = "", default: bool = False) -> Callable[[F], F]:
    """One with no help is accepted for the sake of existing scripts, and not shown."""
    return click.option(*names, type=bool, default=default, metavar="", help=help, hidden=not help)


def out_option(command: F) -> F:
    """Gives the command `out`, which is "-" for standard output."""
    out = click.option("-o", "out", metavar="OUT", default="-", help="By default, standard output.")
    return out(command)


def printing_options(command: F) -> F:
    """Gives the command `generic` and `locations`."""
    options = [
        switch("--mlir-print-op-generic", "generic", help="Prints every op in the generic form."),
        switch("--mlir-print-debuginfo", "locations", help="Prints each op's location."),
        *map(ignored, ("--mlir-print-local-scope", "--mlir-disable-threading")),
    ]
    for option in options:
        command = option(command)
    return command


def ignored(name: str) -> Callable[[F], F]:
    """A switch that asks for what we do anyway."""
    return click.option(name, type=bool, default=False, hidden=True, expose_value=False)
