"""`convert(to="saved-model")`"""

from __future__ import annotations

from typing import Any

from tflower.api.files import os_errors
from tflower.api.graph_report import before_and_after, source_root
from tflower.api.inspection import describe_signatures
from tflower.api.job import Job
from tflower.api.model import load
from tflower.api.verification.read_back import ReadBack
from tflower.graphdef.saving import pipeline
from tflower.graphdef.saving.saved_model import copy_assets, give_outputs, save

FILE_NAME = "saved_model"


def convert(job: Job) -> dict[str, Any]:
    folder = job.new_folder()
    module = job.simplify(job.imported())
    job.run(module, [*pipeline.OPTIMIZATIONS, give_outputs])
    signatures = describe_signatures(module)
    graph_def = save(module.clone({}) if job.verifier else module, folder, job.manager)
    with os_errors("read", job.model._path):
        copy_assets(source_root(job.model), folder)
    job.verify(ReadBack(module, lambda: load(folder)._import()))
    return before_and_after(job.model, graph_def, folder) | {"signatures": signatures}
