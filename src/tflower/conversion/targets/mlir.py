"""`convert(to="mlir")`"""

from __future__ import annotations

from collections.abc import Sequence

from tflower.backends.tensorflow import pipeline as graph_pipeline
from tflower.backends.tflite import pipeline as tflite_pipeline
from tflower.conversion.job import Job
from tflower.conversion.reports import MlirReport, describe_signatures
from tflower.conversion.request import MlirSettings
from tflower.ir.diagnostics import error, suggestion
from tflower.ir.pass_manager import Pass, pass_name
from tflower.ir.text.parser import parse
from tflower.ir.text.printer import to_text
from tflower.passes import pipeline
from tflower.runtimes.numpy.runtime import ReadBack

FILE_NAME = "model.mlir"
_BACK_ENDS = {
    "simplified": [],
    "graphdef": [*graph_pipeline.OPTIMIZATIONS, *graph_pipeline.TO_GRAPHS],
    "tflite": tflite_pipeline.PASSES,
}


def convert(job: Job, settings: MlirSettings) -> MlirReport:
    stage, locations = settings.get("stage", "simplified"), settings.get("locations", False)
    early, late = _passes_up_to(stage)
    file, module = job.new_file(), job.imported(islands=True)
    if late is None:
        job.run(module, early)
    else:
        job.run(job.simplify(module), late)
    with job.manager.stage("write"):
        file.write_text(to_text(module, locations=locations), encoding="ascii")
    if late and late[0] in tflite_pipeline.PASSES and job.verifier:
        job.verdict.reason = "a stage on the way to TFLite runs only as a .tflite file"
    else:
        job.verify(ReadBack(module, lambda: parse(file.read_text(encoding="ascii"))))
    return {"size": file.stat().st_size, "stage": stage, "signatures": describe_signatures(module)}


def _passes_up_to(stage: str) -> tuple[Sequence[Pass], Sequence[Pass] | None]:
    """Those that all targets share, and then a back end's, if the stage is that late."""
    stages: dict[str, tuple[Sequence[Pass], Sequence[Pass] | None]] = {"imported": ([], None)}
    for count, run in enumerate(pipeline.PASSES, 1):
        stages[pass_name(run)] = pipeline.PASSES[:count], None
    for name, passes in _BACK_ENDS.items():
        stages |= {pass_name(run): ([], passes[:count]) for count, run in enumerate(passes, 1)}
        stages[name] = [], passes
    if stage not in stages:
        hint = f"give imported, {', '.join(_BACK_ENDS)}, or a pass; "
        hint += suggestion(stage, stages, "stages")
        raise error("bad-usage", f"there is no stage '{stage}'", hint=hint)
    return stages[stage]
