"""`tflower.compare`"""

from __future__ import annotations

from tflower.api.model import Model, selection_of
from tflower.formats.files import PathLike
from tflower.tools.compare.driver import Comparison, compare_models
from tflower.verify.distance import require_tolerance
from tflower.verify.inputs.given import GivenInputs, read_given
from tflower.verify.inputs.script import Effort
from tflower.verify.verifier import effort_of


def compare(
    a: Model | PathLike,
    b: Model | PathLike,
    *,
    feeds: GivenInputs | None = None,
    tolerance: float | None = None,
    verify: Effort = "default",
) -> Comparison:
    """Gives each output's error and, if one is too large, the first layer that diverges.

    Args:
        a: The reference: from `tflower.load`, or a path to give to it.
        b: In any format. A .tflite file runs on LiteRT, and the others on the interpreter.
        feeds: In place of generated inputs: a dict of arrays, a sequence of such dicts, which are
            successive calls, an .npz or .npy file, or a folder of them, under either model's names.
        tolerance: The largest difference allowed, over an element's own scale.
        verify: "thorough" tries more inputs.

    Raises:
        Error: The models cannot be compared. To differ is not an error.
    """
    require_tolerance(tolerance)
    return compare_models(
        [selection_of(a), selection_of(b)], read_given(feeds), tolerance, effort_of(verify)
    )
