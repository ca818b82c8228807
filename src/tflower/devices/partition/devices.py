"""What a device can run, and at what cost."""

from __future__ import annotations

import functools
import math
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from tflower.backends.tflite import pipeline as _declarations  # noqa: F401
from tflower.backends.tflite.builtins import builtin_named
from tflower.devices.partition import marks
from tflower.devices.profiles.named import PROFILES
from tflower.devices.profiles.profile import objection_of
from tflower.formats.flatbuffer import enum_names
from tflower.ir.core import Op
from tflower.ir.diagnostics import Error, error, suggestion

NAMED_REWRITES = """abs-to-relus broadcast-to-mul ceil-to-floor concatenation-to-4d conv-by-groups
conv-with-bias dense-to-conv dense-to-rows div-to-mul gather-by-vector leaky-relu-to-relus
log-softmax-to-sum mean-then-rescale mean-to-pool neg-to-mul one-hot-to-select ones-to-reshape
pack-to-concatenation pool-to-mean pow-to-mul sign-to-comparisons slice-to-4d split-to-slices
square-to-mul squared-difference-to-mul sub-to-add tile-to-concatenation unpack-to-slices
update-to-concatenation""".split()
"""The other rewrites are for a profile's search: applied to every op, they might never end."""


@dataclass(frozen=True)
class Device:
    """The fields are the keys of a description. Costs are in any one unit."""

    name: str
    ops: Collection[str] | None = None
    """By default, every builtin."""
    except_ops: Collection[str] = ()
    types: Collection[str] | None = None
    profile: str | None = None
    rewrites: Collection[str] = ()
    arithmetic_cost: float = 1.0
    copy_cost: float = 0.5
    other_cost: float | None = None
    quantized_factor: float = 1.0
    transfer_cost: float = 10.0
    transfer_cost_per_byte: float = 5.0

    def objection(self, op: Op) -> str | None:
        """Why the device cannot run the op, if it cannot."""
        if self.name == marks.CPU:
            return None
        if marks.SKIP in op.attrs:
            return "a filter keeps it on the CPU"
        if (builtin := builtin_named(op.name)) is None:
            return f"{op.name} is not a builtin"
        names = {builtin.code, op.attrs.get("custom_code")}
        if (self.ops is not None and names.isdisjoint(self.ops)) or names & set(self.except_ops):
            return f"{self.name} has no {op.attrs.get('custom_code', builtin.code)}"
        kind = marks.inference_type(op)
        if self.types is not None and kind not in self.types and op.name not in marks.CONVERSIONS:
            return f"{self.name} does not run {kind} ops"
        return objection_of(PROFILES[self.profile].objection, op) if self.profile else None


def _bad(name: object, why: str, hint: str = "") -> Error:
    return error("bad-usage", f"in the description of the device '{name}': {why}", hint=hint)


def _choices(key: str) -> Collection[str]:
    if key == "types":
        return (marks.FLOAT, marks.HYBRID, *marks.QUANTIZED)
    if key in ("rewrites", "profile"):
        return NAMED_REWRITES if key == "rewrites" else PROFILES.keys()
    return enum_names("BuiltinOperator").values()


def _check_value(name: str, key: str, value: Any) -> None:
    if key.endswith(("cost", "factor", "byte")):
        if type(value) not in (int, float) or not 0 <= value < math.inf:
            raise _bad(name, f"'{key}' must be a number of at least 0")
        return
    items = [value] if key == "profile" else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        raise _bad(name, f"'{key}' must be {'a name' if key == 'profile' else 'a list of names'}")
    for item in (item for item in items if item not in _choices(key)):
        # A custom op's name cannot be checked, but one in capitals is meant for a builtin.
        if not key.endswith("ops") or item.isupper() or item.upper() in _choices(key):
            hint = suggestion(item.upper() if key.endswith("ops") else item, _choices(key), key)
            raise _bad(name, f"'{key}' cannot have '{item}'", hint)


def described(descriptions: Mapping[str, Any]) -> dict[str, Device]:
    """From each device's name and its keys. Names are not case-sensitive."""
    devices, keys = {}, [field.name for field in fields(Device)][1:]
    for name, description in descriptions.items():
        if not re.fullmatch(r"[A-Za-z]\w*", str(name), re.ASCII):
            raise _bad(name, "a name is letters, digits and underscores")
        if not isinstance(description, Mapping):
            raise _bad(name, "it must be a table of keys", "start it with a line such as [NPU]")
        for key, value in description.items():
            if key not in keys:
                raise _bad(name, f"there is no key '{key}'", suggestion(str(key), keys, "keys"))
            _check_value(name, key, value)
        if {"mean-to-pool", "pool-to-mean"} <= set(description.get("rewrites", ())):
            raise _bad(name, "the rewrites 'mean-to-pool' and 'pool-to-mean' undo each other")
        devices[name.upper()] = Device(name.upper(), **description)
    return devices


@functools.cache
def built_in(table: str = "devices") -> Mapping[str, Device]:
    path = Path(__file__).parent.parent / f"data/{table}.toml"
    return described(tomllib.loads(path.read_text(encoding="ascii")))


def tensorflows() -> Mapping[str, Device]:
    return built_in("tensorflow_devices")


def chosen(names: Iterable[str], known: Mapping[str, Device]) -> list[Device]:
    """In order of preference. The CPU is always among them."""
    wanted = dict.fromkeys([*(name.upper() for name in names), marks.CPU])
    for name in (name for name in wanted if name not in known):
        hint = suggestion(name, known, "devices")
        raise error("bad-usage", f"there is no device '{name}'", hint=hint)
    return [known[name] for name in wanted]
