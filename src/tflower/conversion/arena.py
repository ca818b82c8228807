"""For the profile micro: makes the arena smaller, checks that nothing changed, and reports it."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

import numpy as np

from tflower.backends.tflite.integers.schemes import as_stored
from tflower.conversion.job import Job
from tflower.conversion.reports import ArenaReport
from tflower.conversion.sizes import parse_size
from tflower.devices.memory import pipeline
from tflower.devices.memory.costs import aligned
from tflower.devices.memory.plan import plan_of
from tflower.dialects.tf_saved_model import named_inputs
from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, error, problem
from tflower.ir.locations import node_name
from tflower.runtimes.litert.process import Process
from tflower.runtimes.litert.runtime import ReferenceLiteRT, TfliteRuntime
from tflower.runtimes.micro.runtime import Micro
from tflower.runtimes.runtime import Calls, Failure, Results

_COMPARED_CALLS, _NAMED_TENSORS = 2, 3


class ArenaSteps:
    on_floats = (pipeline.shorten_formulas,)
    """The passes on tf ops, for a model that will not be quantized."""

    def __init__(self, job: Job, oldest_runtime: str, max_arena: int | str | None) -> None:
        self._job, self._findings = job, pipeline.Findings()
        self._limit = 0 if max_arena is None else parse_size(max_arena, "--max-arena")
        self._passes = pipeline.passes(oldest_runtime, self._limit, self._findings)

    def shrink(self, module: Op, is_verified: bool) -> None:
        """If the module `is_verified` already, it must still give the very same results."""
        if not pipeline.can_be_changed(module):
            return
        kind = ReferenceLiteRT if Micro(module).obstacle() else Micro
        if not is_verified or not (calls := self._calls(kind(module))):
            self._job.run(module, self._passes)
            return
        with closing(Process(kind.engine)) as child:
            before = self._results(kind(module, None, child), calls)
            self._job.run(module, self._passes)
            after = self._results(kind(module, None, child), calls)
        if not isinstance(before, Failure) and (fault := _difference(before, after, kind.name)):
            self._job.verdict.refuse(fault)

    def _calls(self, runtime: TfliteRuntime) -> Calls:
        key, function = next(iter(runtime.functions.items()))
        calls = sorted(self._job.verdict.calls, key=lambda call: call.is_harsh)
        feeds = [call.feed for call in calls if call.signature == key][:_COMPARED_CALLS]
        inputs = named_inputs(function).items()
        return [(key, {name: as_stored(feed[name], x) for name, x in inputs}) for feed in feeds]

    def _results(self, runtime: TfliteRuntime, calls: Calls) -> Results | Failure:
        with self._job.manager.stage("verify"):
            try:
                return runtime.run(calls)
            except Failure as failure:
                return failure

    def report(self, module: Op, file: Path) -> ArenaReport:
        """Raises Error if the arena is above the user's limit."""
        with self._job.manager.stage("measure-arena"):
            plan = self._findings.plan or plan_of(module, is_offline=False)
            size, head, tail = aligned(plan.safe_size), plan.head, plan.tail
            if not (reason := (runtime := Micro(module, file)).obstacle()):
                try:
                    size, _, head, tail = runtime.arena()
                except Failure as failure:
                    reason = str(failure)
            op, tensors = plan.peak()
        report: ArenaReport = {
            "size": size,
            "is_measured": not reason,
            "reason": reason,
            "tensors": head,
            "runtime": tail,
            "peak_node": node_name(op.location) if op else "",
            "peak_tensors": tensors,
            "tiled_ops": self._findings.tiled.ops,
            "added_work": round(self._findings.tiled.work, 4),
        }
        if 0 < self._limit < size:
            largest = [f"'{name}' {count}" for name, count in tensors.items()][:_NAMED_TENSORS]
            message = (
                f"the arena needs {'an estimated ' * bool(reason)}{size} bytes, but --max-arena is"
                f" {self._limit}: the runtime keeps {tail}, and tensors take {head} at this node"
            )
            hint = f"the largest are {', '.join(largest)}; {_advice(plan.function)}"
            at = op.location if op else module.location
            raise error("arena-too-large", message, at, hint=hint)
        return report


def _advice(function: Op) -> str:
    if all(not x.dtype.is_float for x in function.body.arguments):
        return "make the input or the widest layers smaller"
    return "try --quantize int8 --input-type int8, or make the input or the widest layers smaller"


def _difference(before: Results, after: Results | Failure, runtime: str) -> Diagnostic | None:
    hint = "this is a fault in tflower; --pass-state can disable tile-layers and plan-memory"
    if isinstance(after, Failure):
        message = f"once the arena was made smaller, {after}"
        return problem("runtime-failed", message, after.location, hint=hint)
    for old, new in zip(before, after, strict=True):
        for name in (name for name in old if not np.array_equal(old[name], new[name], True)):
            message = f"making the arena smaller changed the output '{name}' on {runtime}"
            return problem("mismatch", message, hint=hint)
    return None
