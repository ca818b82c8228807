"""`tflower.compare`"""

from __future__ import annotations

from typing import Unpack

from tflower.api.model import Model, selection_of
from tflower.formats.files import PathLike
from tflower.formats.samples.preparation import SampleSettings
from tflower.ir.pass_manager import PassManager
from tflower.tools.compare.driver import Comparison, compare_models
from tflower.verify.distance import require_tolerance
from tflower.verify.inputs.given import GivenInputs, read_given
from tflower.verify.inputs.samples import SampleReader
from tflower.verify.inputs.script import Effort
from tflower.verify.verdict import effort_of


def compare(
    a: Model | PathLike,
    b: Model | PathLike,
    *,
    feeds: GivenInputs | None = None,
    tolerance: float | None = None,
    verify: Effort = "default",
    **settings: Unpack[SampleSettings],
) -> Comparison:
    """Gives each output's error and, if one is too large, the first layer that diverges.

    Args:
        a: The reference: from `tflower.load`, or a path to give to it.
        b: In any format. A .tflite file runs on LiteRT, and the others on the interpreter.
        feeds: In place of generated inputs: a dict of arrays, a sequence of such dicts, which are
            successive calls, a file, a folder, or a sequence of those. Arrays may have either
            model's names.
        tolerance: The largest difference allowed, over an element's own scale.
        verify: "thorough" tries more inputs.
        settings: How `feeds` that are images, WAV or CSV files become A's inputs.

    Raises:
        Error: The models cannot be compared. To differ is not an error.
    """
    require_tolerance(tolerance)
    for name in settings.keys() - SampleSettings.__annotations__.keys():
        raise TypeError(f"compare() got an unexpected keyword argument '{name}'")
    models = [selection_of(a), selection_of(b)]
    samples = SampleReader(models[0], settings)
    with PassManager().stage("read-inputs"):
        given = read_given(feeds, samples, "comparison")
    samples.require_used()
    result = compare_models(models, given, tolerance, effort_of(verify))
    result.diagnostics += samples.diagnostics
    if samples.reports:
        result.report["samples"] = samples.reports
    return result
