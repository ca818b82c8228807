"""`convert(to="saved-model")`"""

from __future__ import annotations

from typing import Any

from tflower.api.model import load
from tflower.backends.tensorflow import pipeline
from tflower.backends.tensorflow.saved_model import copy_assets, give_outputs, save
from tflower.conversion.graph_report import before_and_after, source_root
from tflower.conversion.job import Job
from tflower.formats.files import os_errors
from tflower.runtimes.numpy.runtime import ReadBack
from tflower.tools.describe.model import describe_signatures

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
