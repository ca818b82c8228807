"""The steps of a conversion to .tflite that depend on its source's format and on its profiles."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tflower.conversion.job import Job
from tflower.conversion.reports import ProfileReport, TfliteReport
from tflower.conversion.request import TfliteSettings
from tflower.conversion.tflite_files import imported_as_tfl, is_kept_as_tfl
from tflower.ir.core import Op
from tflower.ir.diagnostics import error
from tflower.ir.pass_manager import Pass, with_options
from tflower.ir.symbols import functions
from tflower.passes.twin_signatures import merge_twin_signatures, separate_twin_signatures

if TYPE_CHECKING:
    from tflower.conversion.arena import ArenaSteps
    from tflower.devices.profiles.profile import Profile


class TfliteSteps:
    """With no profile, it only lowers, and imports nothing more."""

    def __init__(self, job: Job, given: TfliteSettings, will_quantize: bool) -> None:
        profile, oldest_runtime = given.get("profile"), given.get("oldest_runtime")
        self._job, max_arena = job, given.get("max_arena")
        self._profiles: list[Profile] = []
        self._first: list[Pass] = []
        self._on_tf_ops: Sequence[Pass] = []
        self._last: list[Pass] = []
        self._after_quantization: list[Pass] = []
        self._rewritten: list[int] = []
        if profile is not None or oldest_runtime is not None:
            from tflower.devices.profiles import pipeline

            name, release = profile or "", str(oldest_runtime or "")
            self._profiles = pipeline.profiles(profile, oldest_runtime)
            options = {"counts": self._rewritten, "profile": name, "oldest_runtime": release}
            is_early = will_quantize or profile == "integer-only"
            is_tfl = is_kept_as_tfl(job)
            self._first = [with_options(pipeline.pin_batches, profile=name, is_tfl=is_tfl)]
            if given.get("allow_int32"):
                self._last = [pipeline.narrow_int64]
            elif profile == "micro" and will_quantize:  # A classifier's result loses nothing by it.
                self._last = [with_options(pipeline.narrow_int64, only_outputs=True)]
            self._last += [with_options(pipeline.fit_profiles, will_quantize=is_early, **options)]
            self._after_quantization = [
                with_options(pipeline.fit_profiles, is_quantized=True, **options)
            ]
        elif given.get("allow_int32"):
            raise error("bad-usage", "--allow-int32 needs --profile")
        self._arena: ArenaSteps | None = None
        if profile == "micro":
            from tflower.conversion.arena import ArenaSteps

            self._arena = ArenaSteps(job, str(oldest_runtime or ""), max_arena)
            self._on_tf_ops = [] if will_quantize else self._arena.on_floats
        elif max_arena is not None:
            raise error("bad-usage", "--max-arena needs --profile micro")

    @property
    def has_profiles(self) -> bool:
        return bool(self._profiles)

    def lowered(self, passes: Sequence[Pass]) -> Op:
        """The model as tfl ops, rewritten to fit. A .tflite source has no need of `passes`."""
        job, is_tfl = self._job, is_kept_as_tfl(self._job)
        module = imported_as_tfl(job) if is_tfl else job.imported()
        job.run(module, self._first)
        if not is_tfl:
            # A user's pass must see every signature.
            job.run(module, [] if job.user_passes else [merge_twin_signatures])
            job.run(job.simplify(module), [*self._on_tf_ops, *passes, separate_twin_signatures])
        job.run(module, self._last)
        return module

    def left_in_float(self, ops: list[Op]) -> set[Op]:
        """Those that a profile will replace once their neighbours are quantized."""
        return {op for x in self._profiles if x.left_in_float for op in x.left_in_float(ops)}

    def fit_quantized(self, module: Op) -> bool:
        """Returns whether any op had to be rewritten."""
        before = sum(self._rewritten)
        self._job.run(module, self._after_quantization)
        return sum(self._rewritten) > before

    def require_fitting(self, module: Op) -> None:
        """Raises Error unless a quantized module could be made to fit. It is left as it is."""
        if self._profiles:
            from tflower.devices.profiles.fitting import fit_function
            from tflower.devices.profiles.profile import require_fit

            for function in functions(copy := module.clone({})):
                fit_function(function, self._profiles, "after quantization")
            require_fit(copy, self._profiles)

    def require_fit(self, module: Op) -> None:
        """For the module that will be written, after any quantization."""
        if self._profiles:
            from tflower.devices.profiles.profile import require_fit

            with self._job.manager.stage("require-fit"):
                require_fit(module, self._profiles)

    def save_memory(self, module: Op, is_verified: bool) -> None:
        """The last change to the module, since any other would outdate its memory plan."""
        if self._arena:
            self._arena.shrink(module, is_verified)

    def report(self, module: Op, file: Path) -> TfliteReport:
        """For the finished file."""
        if not self._profiles:
            return {}
        from tflower.devices.profiles import micro, versions

        report: ProfileReport = {
            "fits": [profile.name for profile in self._profiles],
            "rewritten_ops": sum(self._rewritten),
            "oldest_runtime": versions.oldest_runtime_of(module),
        }
        if self._arena:
            report["register"] = micro.registrations(module)
            report["variables"] = micro.variable_count(module)
            report["arena"] = self._arena.report(module, file)
        return {"profile": report}
