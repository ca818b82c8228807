"""Which release of the runtime an op needs."""

from __future__ import annotations

import re

from tflower.backends.tflite.blockwise import reads_blocks
from tflower.backends.tflite.builtins import Builtin, builtin_named, quantization_of
from tflower.backends.tflite.writer import version_of
from tflower.devices.profiles.evidence import evidence, probed_releases
from tflower.devices.profiles.profile import Profile
from tflower.devices.profiles.tables import runtime_ops
from tflower.ir.core import Op
from tflower.ir.diagnostics import error

_DENSE = "tfl.fully_connected"
_PER_CHANNEL_VERSION = 12
"""The first that is known to read a dense layer's scale for each channel.

Files state a lower one for integer inputs, so an old runtime would not refuse them.
"""
_BLOCKS_RELEASE = "2.22.0"
"""The first that has both blockwise scales and the op versions that we state for them."""


def _numbers(release: str) -> tuple[int, ...]:
    return (*map(int, release.split(".")), 0)[:3]


def _is_dense_per_channel(op: Op) -> bool:
    scheme = quantization_of(op.operands[1]) if op.name == _DENSE and op.operands[1:] else None
    return scheme is not None and scheme.axis is not None


def _release_of(code: str, version: int) -> str | None:
    release: str | None = runtime_ops("releases").get(code, {}).get(str(version))
    return release


def _release_for(op: Op, builtin: Builtin) -> str | None:
    if reads_blocks(op):
        return _BLOCKS_RELEASE
    least = _PER_CHANNEL_VERSION if _is_dense_per_channel(op) else 1
    return _release_of(builtin.code, max(version_of(op, builtin), least))


def is_in_release(op: Op, release: str) -> bool:
    """Whether the release claims to have a builtin, at the version that it needs."""
    needed = (builtin := builtin_named(op.name)) and _release_for(op, builtin)
    return bool(needed and _numbers(needed) <= _numbers(release))


def oldest_runtime_of(module: Op) -> str | None:
    """The first release that has every builtin. None if no release is known to have one."""
    builtins = ((op, builtin_named(op.name)) for op in module.walk())
    releases = {_release_for(op, b) for op, b in builtins if b and b.code != "CUSTOM"}
    known = [release for release in releases if release]
    return max(known, key=_numbers, default="1.5.0") if len(known) == len(releases) else None


def _known_failure(op: Op, builtin: Builtin, release: str) -> str | None:
    """In a probed release from this one on, or in the last before it, whose faults it may have."""
    probed = sorted(probed_releases(), key=_numbers)
    earlier = [x for x in probed if _numbers(x) <= _numbers(release)]
    is_too_old = earlier == probed and _numbers(release)[:2] > _numbers(probed[-1])[:2]
    for each in () if is_too_old else probed[max(len(earlier) - 1, 0) :]:
        if failure := evidence(each).failure_of(op, builtin, f"runtime {each}"):
            return failure
    return None


def oldest_runtime(release: str) -> Profile:
    if not re.fullmatch(r"\d{1,4}\.\d{1,4}(\.\d{1,4})?", release, re.ASCII):
        hint = "give a release of TensorFlow Lite, such as 2.3 or 2.14.0"
        raise error("bad-usage", f"'{release}' is not a version of the runtime", hint=hint)

    def objection(op: Op, builtin: Builtin) -> str | None:
        needed = _release_for(op, builtin)
        if builtin.code == "CUSTOM" or is_in_release(op, release):
            return _known_failure(op, builtin, release)
        kind = f"{builtin.code} version {version_of(op, builtin)}"
        kind += ", with a scale for each channel," * _is_dense_per_channel(op)
        kind += ", with blockwise scales," * reads_blocks(op)
        return f"{kind} needs runtime {needed}" if needed else f"no release is known to have {kind}"

    def foreseen(op: Op, builtin: Builtin) -> str | None:
        """A convolution has long had a scale for each channel."""
        if op.name == _DENSE and op.operands[1].constant:
            needed = _release_of(builtin.code, _PER_CHANNEL_VERSION)
            if needed is None or _numbers(needed) > _numbers(release):
                return "it will have a scale for each channel"
        return objection(op, builtin)

    hint = f"allow a later runtime than {release}, or move this step out of the model"
    return Profile(f"runtime {release}", objection, hint, foreseen)
