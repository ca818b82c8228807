"""The passes that make a model fit a profile."""

from __future__ import annotations

from tflower.backends.tflite.pipeline import lower_constants
from tflower.backends.tflite.shared_memory import protect_shared_tensors
from tflower.devices.profiles import sizes, versions
from tflower.devices.profiles.fitting import Stage, fit_function, remove_uncalled
from tflower.devices.profiles.gpu import OLDER_GPU
from tflower.devices.profiles.indices import narrow_interface
from tflower.devices.profiles.named import PROFILES
from tflower.devices.profiles.profile import Profile
from tflower.dialects import tfl
from tflower.frontends.tflite.resizing import settle_shapes
from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, error, listed, suggestion
from tflower.ir.pass_manager import Pass
from tflower.ir.symbols import entry_functions, referenced_symbols


def profiles(name: str | None, release: str | None = None) -> list[Profile]:
    if name is not None and name not in PROFILES:
        hint = suggestion(name, PROFILES, "profiles")
        raise error("bad-usage", f"there is no profile '{name}'", hint=hint)
    chosen = [] if name is None else [PROFILES[name]]
    if release is not None:
        chosen = [OLDER_GPU] if name == "gpu" else chosen
        chosen.append(versions.oldest_runtime(str(release)))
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
    is_quantized: bool = False,
) -> None:
    """Rewrites the tfl ops that the profile or the runtime lacks.

    `counts` gains how many there were in each function.
    """
    chosen = profiles(profile or None, oldest_runtime or None)
    stage: Stage = "after quantization" if is_quantized else "final"
    stage = "before quantization" if will_quantize else stage
    # Callees come later in a file, and are fitted first, since their ops may replace the call.
    running, called = reversed(tfl.running_functions(module)), set(referenced_symbols(module))
    rewritten = [fit_function(function, chosen, stage) for function in running][::-1]
    if any(rewritten):
        remove_uncalled(module, called)
        protect_shared_tensors(module)
    if is_quantized and any(rewritten):
        lower_constants(module)
    if counts is not None:
        counts += rewritten


def narrow_int64(module: Op, *, only_outputs: bool = False) -> list[Diagnostic]:
    """Gives the signatures int32 in place of int64."""
    names = dict.fromkeys(
        name for f in entry_functions(module) for name in narrow_interface(f, only_outputs)
    )
    message = f"int32 has taken the place of int64 in {listed(names)}"
    return [Diagnostic("narrowed", message, severity="note")] if names else []


ALL_PASSES: list[Pass] = [pin_batches, narrow_int64, fit_profiles]
