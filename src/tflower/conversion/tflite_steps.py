"""The steps of a conversion to .tflite that depend on its source's format and on its profiles."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tflower.conversion.reports import ProfileReport, TfliteReport
from tflower.conversion.tflite_files import imported_as_tfl, is_kept_as_tfl
from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, error, suggestion
from tflower.ir.pass_manager import Pass
from tflower.ir.symbols import functions

if TYPE_CHECKING:
    from tflower.conversion.job import Job
    from tflower.devices.profiles.profile import Profile

_HEADER = ".h"


def _profiles(name: str | None, release: str | None, will_quantize: bool) -> list[Profile]:
    if name is None and release is None:
        return []
    from tflower.devices.profiles import versions
    from tflower.devices.profiles.named import PROFILES

    if name is not None and name not in PROFILES:
        hint = suggestion(name, PROFILES, "profiles")
        raise error("bad-usage", f"there is no profile '{name}'", hint=hint)
    chosen = [] if name is None else [PROFILES[name]]
    return chosen + (
        [] if release is None else [versions.oldest_runtime(str(release), will_quantize)]
    )


class TfliteSteps:
    """With no profile, it only lowers, and imports nothing more."""

    def __init__(
        self, job: Job, profile: str | None, oldest_runtime: str | None, will_quantize: bool = False
    ) -> None:
        self._job, self._profiles = job, _profiles(profile, oldest_runtime, will_quantize)
        self._is_micro, self._rewritten = profile == "micro", 0
        if self._is_micro and job.output.suffix == _HEADER:
            hint = "name it .tflite: the C header is written beside it"
            raise error("bad-usage", f"{job.output} would be both model and header", hint=hint)

    def lowered(self, passes: Sequence[Pass]) -> Op:
        """The model as tfl ops, rewritten to fit. A .tflite source has no need of `passes`."""
        job, is_tfl = self._job, is_kept_as_tfl(self._job)
        module = imported_as_tfl(job) if is_tfl else job.imported()
        if self._profiles:
            job.run(module, [self.pin_batches])
        if not is_tfl:
            job.run(job.simplify(module), passes)
        if self._profiles:
            job.run(module, [self.fit_profiles])
        return module

    def pin_batches(self, module: Op) -> list[Diagnostic]:
        from tflower.devices.profiles.sizes import pin_batches
        from tflower.frontends.tflite.resizing import settle_shapes

        if (notes := pin_batches(module, self._profiles)) and is_kept_as_tfl(self._job):
            settle_shapes(module)
        return notes

    def fit_profiles(self, module: Op) -> None:
        from tflower.devices.profiles.profile import fit_function

        self._rewritten = sum(fit_function(f, self._profiles) for f in functions(module))

    def require_fit(self, module: Op) -> None:
        """For the module that will be written, after any quantization."""
        if self._profiles:
            from tflower.devices.profiles.profile import require_fit

            with self._job.manager.stage("require-fit"):
                require_fit(module, self._profiles)

    def report(self, module: Op, file: Path) -> TfliteReport:
        """For the finished file. It also writes a microcontroller's header."""
        if not self._profiles:
            return {}
        from tflower.devices.profiles import micro, versions

        report: ProfileReport = {
            "fits": [profile.name for profile in self._profiles],
            "rewritten_ops": self._rewritten,
            "oldest_runtime": versions.oldest_runtime_of(module),
        }
        if self._is_micro:
            methods, output = micro.registrations(module), self._job.output
            with self._job.new_file(_HEADER).open("w", encoding="ascii") as header:
                lines = micro.c_header(output.stem, file.read_bytes(), methods)
                header.writelines(f"{line}\n" for line in lines)
            report |= {"header": output.with_suffix(_HEADER).name, "register": methods}
        return {"profile": report}
