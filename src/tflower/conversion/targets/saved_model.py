"""`convert(to="saved-model")`"""

from __future__ import annotations

from tflower.backends.tensorflow.saved_model import OPTIMIZATIONS, copy_assets, save
from tflower.conversion.graph_report import before_and_after
from tflower.conversion.job import Job
from tflower.conversion.reports import GraphReport, describe_signatures
from tflower.conversion.request import Settings
from tflower.formats.files import os_errors
from tflower.frontends.selection import Selection
from tflower.runtimes.numpy.runtime import ReadBack

FILE_NAME = "saved_model"


def convert(job: Job, settings: Settings) -> GraphReport:
    folder = job.new_folder()
    module = job.simplify(job.imported())
    job.run(module, OPTIMIZATIONS)
    signatures = describe_signatures(module)
    graph_def = save(module.clone({}) if job.verifier else module, folder, job.manager)
    with os_errors("read", job.model.path):
        copy_assets(job.model.path, folder)
    job.verify(ReadBack(module, lambda: Selection.open(folder).import_module()))
    return before_and_after(job.model, graph_def, folder) | {"signatures": signatures}
