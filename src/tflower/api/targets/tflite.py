"""`convert(to="tflite")`"""

from __future__ import annotations

from typing import Any

from tflower.api.inspection import builtin_counts, describe_signatures
from tflower.api.job import Job
from tflower.api.verification.litert import LiteRT
from tflower.tflite import pipeline, writer
from tflower.tflite.flex import flex_counts

FILE_NAME = "model.tflite"


def convert(job: Job, *, allow_flex: bool = False) -> dict[str, Any]:
    file = job.new_file()
    module = job.simplify(job.imported())
    job.run(module, pipeline.PASSES_WITH_FLEX if allow_flex else pipeline.PASSES)
    with job.manager.stage("write"), file.open("wb") as stream:
        writer.write(module, stream)
    report = {
        "size": file.stat().st_size,
        "signatures": describe_signatures(module),
        "ops": {code: count for code, count in builtin_counts(module).items() if code != "CUSTOM"},
        "flex_ops": flex_counts(module),
    }
    job.verify(LiteRT(module, file))
    return report
