"""Which release of the runtime an op needs."""

from __future__ import annotations

import re

from tflower.ir.core import Op
from tflower.ir.diagnostics import error
from tflower.tflite.builtins import Builtin, builtin_named
from tflower.tflite.profiles.profile import Profile
from tflower.tflite.profiles.tables import runtime_ops
from tflower.tflite.writer import version_of


def _numbers(release: str) -> tuple[int, ...]:
    return (*map(int, release.split(".")), 0)[:3]


def _release_for(op: Op, builtin: Builtin) -> str | None:
    versions = runtime_ops("releases").get(builtin.code, {})
    release: str | None = versions.get(str(version_of(op, builtin)))
    return release


def oldest_runtime_of(module: Op) -> str | None:
    """The first release that has every builtin. None if no release is known to have one."""
    builtins = ((op, builtin_named(op.name)) for op in module.walk())
    releases = {_release_for(op, b) for op, b in builtins if b and b.code != "CUSTOM"}
    known = [release for release in releases if release]
    return max(known, key=_numbers, default="1.5.0") if len(known) == len(releases) else None


def oldest_runtime(release: str) -> Profile:
    if not re.fullmatch(r"\d{1,4}\.\d{1,4}(\.\d{1,4})?", release, re.ASCII):
        hint = "give a release of TensorFlow Lite, such as 2.3 or 2.14.0"
        raise error("bad-usage", f"'{release}' is not a version of the runtime", hint=hint)

    def objection(op: Op, builtin: Builtin) -> str | None:
        needed = _release_for(op, builtin)
        if builtin.code == "CUSTOM" or (needed and _numbers(needed) <= _numbers(release)):
            return None
        kind = f"{builtin.code} version {version_of(op, builtin)}"
        return f"{kind} needs runtime {needed}" if needed else f"no release is known to have {kind}"

    hint = f"allow a later runtime than {release}, or move this step out of the model"
    return Profile(f"runtime {release}", objection, hint)
