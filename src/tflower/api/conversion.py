"""`tflower.convert`: compile, write, verify."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Unpack

from tflower.api.model import Model, selection_of
from tflower.conversion import driver
from tflower.conversion.driver import Conversion
from tflower.conversion.request import PassState, Request, Settings, Target
from tflower.formats.files import PathLike
from tflower.ir.pass_manager import Pass
from tflower.verify.inputs.given import GivenInputs
from tflower.verify.verdict import Verify


def convert(
    model: Model | PathLike,
    to: Target = "tflite",
    *,
    output: PathLike | None = None,
    verify: Verify = True,
    verify_inputs: GivenInputs | None = None,
    tolerance: float | None = None,
    passes: Sequence[Pass] = (),
    pass_states: Mapping[str, PassState] | None = None,
    dump_ir: PathLike | None = None,
    reproducer: PathLike | None = None,
    **settings: Unpack[Settings],
) -> Conversion:
    """Converts a model, and checks the result against it.

    Args:
        model: From `tflower.load`, or a path to give to it.
        output: Where to write the result, which saves the copy that `Conversion.save` makes.
        verify: False skips the check, and "thorough" spends more on it.
        verify_inputs: In place of generated ones: a dict of arrays, a sequence of such dicts, an
            .npz, .npy, image, WAV or CSV file, or a folder of them.
        tolerance: The largest difference allowed, over an element's own scale.
        passes: Your own, which run on the simplified tf ops, before the target's.
        pass_states: For an optional pass, or one of yours, by its name: "enabled", "disabled", or
            "fallback", where its failure is only a warning.
        dump_ir: A folder that receives the IR after each pass, which is then also checked.
        reproducer: A folder that receives, if verification fails, the few nodes that fail alone.
        settings: The target's own, named as the command's flags are, such as `allow_flex=True`.

    Raises:
        VerificationError: The result differs from the source.
        Error: The model cannot be read or converted.
    """
    return driver.convert(
        Request(
            selection_of(model),
            to,
            output=output,
            verify=verify,
            verify_inputs=verify_inputs,
            tolerance=tolerance,
            passes=passes,
            pass_states=pass_states or {},
            dump_ir=dump_ir,
            reproducer=reproducer,
            settings=settings,
        )
    )
