"""`tflower.translate`"""

from __future__ import annotations

import os
from typing import Unpack

from tflower.tfcompat.translate.driver import Input, TranslateSettings, Translation, run


def translate(
    translation: Translation,
    source: str | bytes | os.PathLike[str],
    **settings: Unpack[TranslateSettings],
) -> str | bytes:
    """Returns text, or bytes for a binary format.

    Args:
        translation: Such as "graphdef-to-mlir" or "mlir-to-graphdef".
        source: The text or bytes to translate, or the `pathlib.Path` of a file or a SavedModel.
        settings: The fields of `TranslateSettings`, such as `output_arrays="a,b"`.

    Raises:
        Error: The source is not valid, or the other format cannot hold it.
    """
    if isinstance(source, str | bytes):
        given = Input("<text>", source.encode() if isinstance(source, str) else source)
    else:
        given = Input(os.fspath(source))
    return run(translation, given, settings)
