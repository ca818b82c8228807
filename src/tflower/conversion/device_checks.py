"""Verifies a .tflite file on LiteRT's CPU, and then on the runtimes that it was made for."""

from __future__ import annotations

import itertools
from contextlib import closing
from pathlib import Path

from tflower.backends.tflite.flex import flex_counts
from tflower.conversion.job import Job
from tflower.conversion.request import TfliteSettings
from tflower.ir.core import Op
from tflower.runtimes.litert import process
from tflower.runtimes.litert.runtime import DeviceRuntime, LiteRT
from tflower.runtimes.registry import runtimes_for
from tflower.runtimes.runtime import Calls, Failure, Runtime
from tflower.verify.devices import Standard, drift_fault
from tflower.verify.distance import computes_on_integers
from tflower.verify.engine import real_results
from tflower.verify.verdict import DeviceReport
from tflower.verify.verifier import fault_on

_MOST_CALLS = 4


class DeviceChecks:
    def __init__(self, job: Job, given: TfliteSettings) -> None:
        self._job, self._profile = job, given.get("profile")
        self._release = str(given.get("oldest_runtime") or "")
        self._python = str(given.get("runtime_python") or "")
        self._standard: Standard | None = None
        self._spares: dict[process.Engine, process.Process] = {}
        """They start now, since a conversion leaves the other cores idle."""
        if job.verifier and process.is_installed():
            for engine in (process.XNNPACK, process.PLAIN):
                self._spares[engine] = job.pending.enter_context(closing(process.Process(engine)))
        if self._python:
            from tflower.runtimes.releases.runtime import engines_in

            engines_in(self._python)  # A wrong path is better found before the work than after.

    def on_cpu(self, module: Op, file: Path | None = None) -> list[Runtime]:
        """LiteRT's Python package has no Flex delegate, so the user's Python may stand in."""
        if self._python and flex_counts(module):
            return self._in_python(module, file)
        runtimes = runtimes_for("tflite", module, file)
        for runtime in runtimes:
            if isinstance(runtime, LiteRT) and runtime.engine in self._spares:
                runtime.adopt(self._spares.pop(runtime.engine))
        return runtimes

    def _in_python(self, module: Op, file: Path | None) -> list[Runtime]:
        from tflower.runtimes.releases.runtime import Release

        return [Release(module, file, python=self._python)]

    def _devices(self, module: Op, file: Path | None) -> list[Runtime]:
        made_for = runtimes_for("tflite", module, file, self._profile) if self._profile else []
        others = self._in_python(module, file) if self._python and not flex_counts(module) else []
        return [*(x for x in made_for if x.profile), *others]

    def remember(self, floats: Runtime, quantized: Op, fitted: Op | None, calls: Calls) -> None:
        """Takes note of a quantized module's error, and holds it to that once it is `fitted`."""
        runnable = (x for x in self._devices(quantized, None) if not _only_compiles(x))
        if not calls or not (fitted or any(not x.obstacle() for x in runnable)):
            return
        calls = _first_of_each(calls)
        exact, usual = (list(real_results(x, calls)) for x in (floats, floats.of(quantized)))
        self._standard = Standard(calls, exact, usual)
        if fitted and (fault := drift_fault(floats.of(fitted), self._standard, is_device=False)):
            self._job.verdict.refuse(fault)

    def verify(self, module: Op, file: Path, is_quantized: bool) -> None:
        """If tflower quantized it, the file has been verified on the CPU already."""
        job, devices = self._job, self._devices(module, file)
        if not job.verifier:
            return
        is_float = not (is_quantized or computes_on_integers(module))
        beside = [x for x in devices if is_float and not _only_compiles(x)]
        if not is_quantized:
            job.verify(*self.on_cpu(module, file), *beside)
        with job.manager.stage("verify"):
            for device in devices:
                if not job.verdict.fault:
                    job.verdict.devices.append(self._outcome(device, device in beside))
        if self._release and not (self._python or job.verdict.fault):
            wheel = f"tflite-runtime=={'.'.join(self._release.split('.')[:2])}.*"
            reason = f"install '{wheel}' in another Python, and name that with --runtime-python"
            job.verdict.devices.append(_not_run(f"runtime {self._release}", reason))

    def _outcome(self, device: Runtime, has_run: bool) -> DeviceReport:
        verdict = self._job.verdict
        if obstacle := device.obstacle():
            return _not_run(device.name, obstacle)
        if isinstance(device, DeviceRuntime) and device.only_compiles:
            return self._compiled(device)
        if has_run:
            count = verdict.coverage["kernels"].get(device.kernels, 0) if verdict.coverage else 0
        elif standard := self._standard_for(device):
            count = len(standard.calls)
            with device.warmed():
                if fault := drift_fault(device, standard, is_device=True):
                    verdict.refuse(fault)
        else:
            count = 0
        if not count:
            return _not_run(device.name, "there are no ordinary inputs to run it on")
        if has_run:
            verdict.runtime += f" and {device.name}"
        return {"runtime": device.name, "status": "ran", "calls": count}

    def _standard_for(self, device: Runtime) -> Standard | None:
        """A source that was quantized already is its own float model."""
        if self._standard is None:
            ordinary = [call for call in self._job.verdict.calls if not call.is_harsh]
            calls, cpu = (
                _first_of_each([x[:2] for x in ordinary]),
                LiteRT(device.module, device.file),
            )
            if not calls or cpu.obstacle():
                return None
            usual = list(real_results(cpu, calls))
            self._standard = Standard(calls, usual, usual)
        # A call that is left out might have changed the state for those after it.
        keep = itertools.takewhile if device.reset else filter
        rows = list(keep(lambda row: device.runs(row[0][0]), zip(*self._standard, strict=True)))
        return Standard(*map(list, zip(*rows, strict=True))) if rows else None

    def _compiled(self, device: DeviceRuntime) -> DeviceReport:
        try:
            return {"runtime": device.name, "status": "compiled", "cpu_ops": device.compile()}
        except Failure as failure:
            key = next(iter(device.functions))
            self._job.verdict.refuse(fault_on(device, key, "runtime-failed", str(failure)))
            return _not_run(device.name, str(failure))


def _only_compiles(runtime: Runtime) -> bool:
    return isinstance(runtime, DeviceRuntime) and runtime.only_compiles


def _first_of_each(calls: Calls) -> Calls:
    keys = [key for key, _ in calls]
    return [call for i, call in enumerate(calls) if keys[:i].count(call[0]) < _MOST_CALLS]


def _not_run(runtime: str, reason: str) -> DeviceReport:
    return {"runtime": runtime, "status": "not run", "reason": reason}
