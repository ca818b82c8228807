"""`convert(preprocessing=...)`: writes a model in two parts, and verifies them as one."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

from tflower.backends.tensorflow.saved_model import OPTIMIZATIONS, save
from tflower.conversion.job import Job
from tflower.conversion.preprocessing import Cut, meaning
from tflower.conversion.reports import PreprocessingReport, describe_signatures
from tflower.conversion.request import Settings
from tflower.dialects.tf_saved_model import named_inputs
from tflower.formats.files import real_path, replacing_folder
from tflower.frontends.selection import Selection
from tflower.ir.core import Op
from tflower.ir.diagnostics import error
from tflower.ir.pass_manager import PassManager
from tflower.passes import pipeline
from tflower.runtimes.numpy.runtime import ReadBack
from tflower.runtimes.numpy.session import Session
from tflower.runtimes.runtime import SECONDS_PER_CALL, Failure, Feed, Run, Runtime
from tflower.verify.distance import computes_on_integers
from tflower.verify.inputs.given import given_calls
from tflower.verify.inputs.samples import SampleReader
from tflower.verify.verdict import Verdict
from tflower.verify.verifier import Verifier


def write_preprocessing(
    job: Job, folder: Path, settings: Settings, one_signature: bool
) -> tuple[PreprocessingReport, Settings]:
    """Leaves the job with the rest of the model. Returns the settings for that too."""
    whole = job.model.only(job.model.only_signature()) if one_signature else job.model
    whole.require_apart(folder)
    if real_path(job.output).is_relative_to(real_path(folder)):
        message = f"{job.output} cannot be in {folder}, which is replaced by the preprocessing"
        raise error("bad-usage", message, hint="write them side by side")
    with job.manager.stage("cut"):
        if not (cut := Cut(whole)).fronts:
            message = "the model does no work on bytes or text before its layers"
            raise error("cannot-cut", message, hint="leave out --preprocessing")
        front, rest = cut.halves()
    staged = job.pending.enter_context(replacing_folder(folder))
    with job.manager.stage("write-preprocessing"):
        PassManager().run(module := front.import_module(), [*pipeline.PASSES, *OPTIMIZATIONS])
        signatures = describe_signatures(module)
        save(module, staged, PassManager())
    written = _Written(cut, Selection.open(staged).import_module())
    if job.verifier:
        own = replace(job.verifier, model=whole)
        job.verifier = _Together(rest, (), own.tolerance, own.effort, whole=own, written=written)
    if settings.get("quantize") or settings.get("calibration") is not None:
        given = given_calls(job.given_inputs, written.inputs, whole.constants)
        job.given_inputs = [written.run(*call) for call in given]
    if (calibration := settings.get("calibration")) is not None:
        settings = {**settings, "calibration": _preprocessed(calibration, job.samples, written)}
    job.model, job.samples = rest, SampleReader(rest, {})
    tensors = {name: meaning(x) for own in cut.tensors.values() for name, x in own.items()}
    return {"folder": str(folder), "signatures": signatures, "tensors": tensors}, settings


class _Written:
    """The preprocessing, as it is read back from its folder."""

    def __init__(self, cut: Cut, module: Op) -> None:
        self.whole, self._session = cut.cutter.simplified, Session(module)
        self.inputs = {key: named_inputs(function) for key, function in cut.functions.items()}
        self._runtime = ReadBack(module, lambda: module)

    def run(self, key: str, feed: Feed) -> Feed:
        return self._session.run(key, feed) if key in self._session.functions else feed

    @contextmanager
    def start(self, seconds: float) -> Iterator[Run]:
        with self._runtime.start(seconds) as run:
            yield lambda key, x: run(key, x) if key in self._session.functions else dict(x)


def _preprocessed(
    given: Any, reader: SampleReader, written: _Written
) -> Iterator[tuple[str, Feed]]:
    from tflower.quantize.feeds import Feeds

    with tempfile.TemporaryDirectory(prefix="tflower-") as folder:
        feeds = Feeds(given, written.whole, Path(folder, "feeds"), lambda *_: None, reader)
        yield from ((call.signature, written.run(call.signature, call.feed)) for call in feeds)


class _Chained(Runtime):
    """It has the whole model's signatures."""

    def __init__(self, first: _Written, second: Runtime) -> None:
        super().__init__(first.whole)
        self._first, self._second = first, second
        self.name = f"{second.name} after the preprocessing"
        self.is_slow, self.reset = second.is_slow, second.reset
        self.may_leak_state, self.keeps_infinity = second.may_leak_state, second.keeps_infinity
        self.profile, self.cost_of_new_sizes = second.profile, second.cost_of_new_sizes
        self.functions = second.functions | self.functions

    @property
    def kernels(self) -> str:
        return self._second.kernels

    def warmed(self) -> AbstractContextManager[object]:
        return self._second.warmed()

    def obstacle(self) -> str:
        return self._second.obstacle()

    def of(self, module: Op) -> NoReturn:
        raise Failure("the tensors inside cannot be seen")

    @contextmanager
    def start(self, seconds: float = SECONDS_PER_CALL) -> Iterator[Run]:
        with self._first.start(seconds) as first, self._second.start(seconds) as second:
            yield lambda key, feed: second(key, first(key, feed))


@dataclass(kw_only=True)
class _Together(Verifier):
    """Its `model` is the rest."""

    whole: Verifier
    written: _Written

    def verify(self, runtimes: Sequence[Runtime]) -> Verdict:
        """The rest is also verified alone, to name a node at fault, or if the whole cannot be."""
        self.whole.read_simplified(self.written.whole)
        verdict = self.whole.verify([_Chained(self.written, runtime) for runtime in runtimes])
        verdict.call = None
        verdict.calls = [x._replace(feed=self.written.run(*x[:2])) for x in verdict.calls]
        if verdict.status == "verified" and not computes_on_integers(runtimes[0].module):
            return verdict
        self.given = [call.feed for call in verdict.calls if call.feed and not call.is_harsh]
        alone = super().verify(runtimes)
        if verdict.calls and not alone.fault:
            return verdict
        if alone.status != "verified":
            return alone
        reason = f"only the part after the preprocessing ran, and it matches; {verdict.reason}"
        return replace(alone, status="skipped", reason=reason, error=None, tolerance=None)
