"""A .tflite file as the source of another. It stays tfl ops throughout, so nothing is lost."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tflower.backends.tflite.builtins import has_stablehlo_without_kernel
from tflower.dialects import tfl
from tflower.dialects.tf_saved_model import named_outputs
from tflower.ir.core import Op
from tflower.ir.diagnostics import error
from tflower.ir.symbols import entry_functions

if TYPE_CHECKING:
    from tflower.conversion.job import Job


def is_kept_as_tfl(job: Job) -> bool:
    """A user's passes are on tf ops, so for them the file is raised and converted afresh.

    So is a file of StableHLO ops that LiteRT could not run as it is.
    """
    module = job.model.source.tfl_module
    return module is not None and not job.user_passes and not has_stablehlo_without_kernel(module)


def imported_as_tfl(job: Job) -> Op:
    """A file with no signature gains one, as every file that `convert` writes has."""
    with job.manager.stage("import"):
        module = job.model.import_tfl()
    for function in entry_functions(module):
        function.attrs.pop(tfl.UNSIGNED, None)
    if not any(map(named_outputs, entry_functions(module))):
        raise error("no-outputs", "nothing that is chosen has an output")
    job.manager.listener(module, "import")
    return module
