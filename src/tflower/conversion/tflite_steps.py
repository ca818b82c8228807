"""The steps of a conversion to .tflite that depend on its source's format and on its profiles."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tflower.conversion.job import Job
from tflower.conversion.reports import ProfileReport, TfliteReport
from tflower.conversion.tflite_files import imported_as_tfl, is_kept_as_tfl
from tflower.ir.core import Op
from tflower.ir.diagnostics import error
from tflower.ir.pass_manager import Pass, with_options

if TYPE_CHECKING:
    from tflower.conversion.arena import ArenaSteps
    from tflower.devices.profiles.profile import Profile


class TfliteSteps:
    """With no profile, it only lowers, and imports nothing more."""

    def __init__(
        self,
        job: Job,
        profile: str | None,
        oldest_runtime: str | None,
        will_quantize: bool = False,
        max_arena: int | str | None = None,
    ) -> None:
        self._job = job
        self._profiles: list[Profile] = []
        self._first: list[Pass] = []
        self._on_tf_ops: Sequence[Pass] = []
        self._last: list[Pass] = []
        self._rewritten: list[int] = []
        if profile is not None or oldest_runtime is not None:
            from tflower.devices.profiles.pipeline import fit_profiles, pin_batches, profiles

            name, release = profile or "", str(oldest_runtime or "")
            self._profiles = profiles(profile, oldest_runtime, will_quantize)
            options = {"profile": name, "oldest_runtime": release, "will_quantize": will_quantize}
            self._first = [with_options(pin_batches, profile=name, is_tfl=is_kept_as_tfl(job))]
            self._last = [with_options(fit_profiles, counts=self._rewritten, **options)]
        self._arena: ArenaSteps | None = None
        if profile == "micro":
            from tflower.conversion.arena import ArenaSteps

            self._arena = ArenaSteps(job, str(oldest_runtime or ""), max_arena)
            self._on_tf_ops = [] if will_quantize else self._arena.on_floats
        elif max_arena is not None:
            raise error("bad-usage", "--max-arena needs --profile micro")

    def lowered(self, passes: Sequence[Pass]) -> Op:
        """The model as tfl ops, rewritten to fit. A .tflite source has no need of `passes`."""
        job, is_tfl = self._job, is_kept_as_tfl(self._job)
        module = imported_as_tfl(job) if is_tfl else job.imported()
        job.run(module, self._first)
        if not is_tfl:
            job.run(job.simplify(module), [*self._on_tf_ops, *passes])
        job.run(module, self._last)
        return module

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
