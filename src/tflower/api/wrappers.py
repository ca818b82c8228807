"""`tflower.generate_ops`"""

from __future__ import annotations

from collections.abc import Sequence

from tflower.formats.files import PathLike
from tflower.tools.wrappers.generation import wrappers_text


def generate_ops(
    ops: Sequence[str] = (),
    *,
    op_list: PathLike | None = None,
    api_defs: Sequence[PathLike] = (),
) -> str:
    """The text of a Python module with a typed function for each op, for `tflower.building`.

    Args:
        ops: Names, or patterns such as "Conv*". By default all of `op_list`, or else the ops
            that tflower implements.
        op_list: An OpList, binary or `.pbtxt`, to use in place of TensorFlow's registry.
        api_defs: Folders of `api_def_<Op>.pbtxt` files. Later ones override earlier ones.
    """
    return wrappers_text(ops, op_list, api_defs)
