"""A .tflite file as the source of another. It stays tfl ops throughout, so nothing is lost."""

from __future__ import annotations

import copy
import io
from typing import TYPE_CHECKING

from tflower.backends.tflite import writer
from tflower.backends.tflite.builtins import quantization_of
from tflower.dialects import tfl
from tflower.dialects.tf_saved_model import named_inputs, named_outputs
from tflower.frontends.opening import TfliteFile
from tflower.ir.core import Op
from tflower.ir.diagnostics import error
from tflower.ir.symbols import entry_functions
from tflower.runtimes.litert.runtime import LiteRT

if TYPE_CHECKING:
    from tflower.api.model import Model
    from tflower.conversion.job import Job


def tfl_module(model: Model) -> Op:
    """With the user's choice of signatures, shapes, constants and outputs."""
    from tflower.frontends.tflite.resizing import settle_shapes

    assert isinstance(model._source, TfliteFile)
    for function in entry_functions(model._source.module):
        for name, value in named_inputs(function).items():
            if name in model._constants and quantization_of(value):
                raise error("bad-input", f"input '{name}' is quantized, so it cannot be fixed")
    source, model = copy.copy(model._source), copy.copy(model)
    source.keeps_tfl = True
    model._source = source
    module = model._import()
    if model._shapes or model._constants or model._outputs:
        settle_shapes(module)
    return module


def is_kept_as_tfl(job: Job) -> bool:
    """A user's passes are on tf ops, so for them the file is raised and converted afresh."""
    return isinstance(job.model._source, TfliteFile) and not job.user_passes


def imported_as_tfl(job: Job) -> Op:
    """A file with no signature gains one, as every file that `convert` writes has."""
    with job.manager.stage("import"):
        module = tfl_module(job.model)
    for function in entry_functions(module):
        function.attrs.pop(tfl.UNSIGNED, None)
    if not any(map(named_outputs, entry_functions(module))):
        raise error("no-outputs", "nothing that is chosen has an output")
    return module


def verify_on(job: Job, runtime: LiteRT) -> None:
    """Against the source file on LiteRT if there is one, and else against the interpreter."""
    if not is_kept_as_tfl(job):
        job.verify(runtime)
    elif job.verifier:
        from tflower.verify.files import compare_files

        with job.manager.stage("verify"):
            given, tolerance = job.verifier._given, job.verifier._given_tolerance
            job.verdict = compare_files(job.model, runtime, given, tolerance)


def flatbuffer_to_module(data: bytes, name: str) -> Op:
    from tflower.frontends.tflite.reader import read

    return read(io.BytesIO(data), name)


def module_to_flatbuffer(module: Op) -> bytes:
    from tflower.tfcompat.translate.writable import make_writable

    make_writable(module)
    writer.write(module, stream := io.BytesIO())
    return stream.getvalue()
