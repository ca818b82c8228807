"""Finds named passes, and reads pipelines and options from text."""

from __future__ import annotations

import importlib
import pkgutil
import re
from collections.abc import Iterator, Mapping
from typing import Any

from tflower.ir.diagnostics import Error, error, suggestion
from tflower.ir.named_passes import NAMED_PASSES, PassWithOptions
from tflower.ir.pass_manager import Pass, pass_name, with_options
from tflower.tfcompat.stand_ins import must_execute as _must_execute  # noqa: F401

_PACKAGES = ("passes", "tfcompat.passes", "tfcompat.bridge", "tfcompat", "devices")
_PIPELINES = (
    "passes.pipeline",
    "backends.tflite.pipeline",
    "backends.stablehlo.pipeline",
    "backends.tensorflow.saved_model",
    "devices.profiles.pipeline",
    "devices.memory.pipeline",
)
"""The modules whose `ALL_PASSES` are those of `convert`."""
_ANCHORS = ("builtin.module", "func.func", "any")
_VALUE = r"""(?:"[^"]*"|'[^']*'|\{(?:[^{}]|\{[^{}]*\})*\}|[^\s{}"'])*"""
_OPTION = re.compile(rf"\s*([\w-]+)(?:=({_VALUE}))?\s*")
_STEP = re.compile(rf"\s*([\w.-]+)\s*(?:(\()|\{{((?:{_OPTION.pattern})*+)\s*\}})?\s*")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def _load_packages() -> Iterator[None]:
    """One at a time, so that a search can stop at the first that has the pass."""
    for name in _PACKAGES:
        package = importlib.import_module(f"tflower.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
        yield


def all_passes() -> dict[str, PassWithOptions]:
    list(_load_packages())
    return dict(sorted(NAMED_PASSES.items()))


def conversion_passes() -> dict[str, PassWithOptions]:
    passes: dict[str, PassWithOptions] = {}
    for name in _PIPELINES:
        for run in importlib.import_module(f"tflower.{name}").ALL_PASSES:
            first = passes.setdefault(pass_name(run), run)
            assert first is run, f"two passes are named {pass_name(run)}"
    return passes


def summary(run: PassWithOptions) -> str:
    return (run.__doc__ or "").strip().partition("\n")[0]


def options_of(run: PassWithOptions) -> dict[str, Any]:
    """Each option's default."""
    return {name.replace("_", "-"): value for name, value in (run.__kwdefaults__ or {}).items()}


def find_pass(name: str, options: str = "") -> Pass:
    """`options` are as in `a=1 b c="x,y"`."""
    is_named = any(name in NAMED_PASSES for _ in _load_packages())
    offered = NAMED_PASSES if is_named else conversion_passes()
    if (run := offered.get(name)) is None:
        hint = suggestion(name, [*NAMED_PASSES, *offered], "passes")
        raise error("bad-usage", f"there is no pass or flag '{name}'", hint=hint)
    bound = with_options(run, **_read_options(name, options, options_of(run)))
    bound.__name__ = name
    return bound


def parse_pipeline(text: str) -> list[Pass]:
    """`builtin.module(a, func.func(b{option=1}))`. Every pass visits each function itself."""
    passes, position, depth = [], 0, 0
    while text[position:].strip():
        if text[position] == ")" and depth:
            position, depth = position + 1, depth - 1
        elif text[position] == "," or text[position].isspace():
            position += 1
        elif (step := _STEP.match(text, position)) is None:
            raise _bad_pipeline(f"unexpected '{text[position]}' in column {position + 1}")
        elif step[2] and step[1] not in _ANCHORS:
            raise _bad_pipeline(f"passes cannot be nested in '{step[1]}'")
        else:
            passes += [] if step[2] else [find_pass(step[1], step[3] or "")]
            position, depth = step.end(), depth + bool(step[2])
    if depth:
        raise _bad_pipeline("a ')' is missing")
    return passes


def _bad_pipeline(why: str) -> Error:
    hint = (
        "write it as in builtin.module(inline,func.func(cse),tf-shape-inference{max-iterations=5})"
    )
    return error("bad-usage", f"cannot read the pass pipeline: {why}", hint=hint)


def _read_options(owner: str, text: str, defaults: Mapping[str, Any]) -> dict[str, Any]:
    options, position = {}, 0
    text = _unwrapped(text.strip())
    while position < len(text):
        if (found := _OPTION.match(text, position)) is None:
            raise error("bad-usage", f"cannot read the options of '{owner}' at '{text[position:]}'")
        name, value, position = found[1], found[2], found.end()
        if name not in defaults:
            hint = suggestion(name, defaults, "options")
            raise error("bad-usage", f"the pass '{owner}' has no option '{name}'", hint=hint)
        try:
            options[name.replace("-", "_")] = _typed(value, defaults[name])
        except (KeyError, ValueError):
            kind = type(defaults[name]).__name__
            message = f"the option '{name}' of '{owner}' takes a {kind}, not '{value or ''}'"
            raise error("bad-usage", message) from None
    return options


def _typed(text: str | None, default: object) -> object:
    if isinstance(default, bool):
        return _BOOLEANS[_unwrapped(text or "true").lower()]
    text = _unwrapped(text or "")
    if isinstance(default, tuple):
        return tuple(item.strip() for item in text.split(",") if item.strip())
    return type(default)(text) if isinstance(default, int | float) else text


def _unwrapped(text: str) -> str:
    return text[1:-1] if text[:1] + text[-1:] in ('""', "''", "{}") and len(text) > 1 else text
