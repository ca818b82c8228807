"""The passes that make a model fit a profile: one before all others, and one after."""

from __future__ import annotations

from tflower.devices.profiles import sizes, versions
from tflower.devices.profiles.named import PROFILES
from tflower.devices.profiles.profile import Profile, fit_function
from tflower.frontends.tflite.resizing import settle_shapes
from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, error, suggestion
from tflower.ir.pass_manager import Pass
from tflower.ir.symbols import functions


def profiles(
    name: str | None, release: str | None = None, will_quantize: bool = False
) -> list[Profile]:
    if name is not None and name not in PROFILES:
        hint = suggestion(name, PROFILES, "profiles")
        raise error("bad-usage", f"there is no profile '{name}'", hint=hint)
    chosen = [] if name is None else [PROFILES[name]]
    if release is not None:
        chosen.append(versions.oldest_runtime(str(release), will_quantize))
    return chosen


def pin_batches(module: Op, *, profile: str = "", is_tfl: bool = False) -> list[Diagnostic]:
    """Sets unknown batch sizes to 1, if the profile needs fixed sizes."""
    if (notes := sizes.pin_batches(module, profiles(profile or None))) and is_tfl:
        settle_shapes(module)
    return notes


def fit_profiles(
    module: Op,
    counts: list[int] | None = None,
    *,
    profile: str = "",
    oldest_runtime: str = "",
    will_quantize: bool = False,
) -> None:
    """Rewrites the tfl ops that the profile or the runtime lacks.

    `counts` gains how many there were in each function.
    """
    chosen = profiles(profile or None, oldest_runtime or None, will_quantize)
    rewritten = [fit_function(function, chosen) for function in functions(module)]
    if counts is not None:
        counts += rewritten


ALL_PASSES: list[Pass] = [pin_batches, fit_profiles]
