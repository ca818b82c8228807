"""`tflower.partition`"""

from __future__ import annotations

import json
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tflower.api.model import Model, selection_of
from tflower.conversion.driver import Conversion
from tflower.conversion.partitioning import partition_file
from tflower.conversion.request import Request
from tflower.devices.partition.devices import Device, built_in, chosen, described
from tflower.devices.partition.filters import SKIP_OPS, Filter
from tflower.devices.partition.plan import Partitioner
from tflower.formats.files import PathLike, os_errors
from tflower.formats.protos import decode_text
from tflower.ir.diagnostics import error
from tflower.verify.inputs.given import GivenInputs
from tflower.verify.verdict import Verify

_APPROXIMATE_TOLERANCE = 5e-2


def partition(
    model: Model | PathLike,
    devices: Sequence[str] | str,
    *,
    descriptions: PathLike | Mapping[str, Mapping[str, Any]] | None = None,
    keep_on_cpu: Sequence[str] | str = (),
    approximate: bool = False,
    output: PathLike | None = None,
    verify: Verify = True,
    verify_inputs: GivenInputs | None = None,
    tolerance: float | None = None,
) -> Conversion:
    """Returns a model whose ops are grouped by device. Saving it also writes a .rtmeta file.

    Args:
        model: A .tflite file, or one from `tflower.load`.
        devices: Their names, in order of preference. The CPU is always among them.
        descriptions: Of more devices, by name: a dict, or a .toml or .json file.
        keep_on_cpu: Regular expressions, each sought in the name of an op's first result.
        approximate: Lets a device run quantized ops in float, or round otherwise.

    The other arguments, and the errors, are as in `tflower.convert`.
    """
    names = devices.split(",") if isinstance(devices, str) else devices
    known = {**built_in(), **_described(descriptions)}
    patterns = [keep_on_cpu] if isinstance(keep_on_cpu, str) else keep_on_cpu
    partitioner = Partitioner(
        chosen(filter(None, map(str.strip, names)), known),
        [Filter(SKIP_OPS, pattern) for pattern in patterns],
        is_exact=not approximate,
    )
    tolerance = _APPROXIMATE_TOLERANCE if approximate and tolerance is None else tolerance
    request = Request(selection_of(model), "tflite", output, verify, verify_inputs, tolerance)
    return partition_file(request, partitioner)


def _described(given: PathLike | Mapping[str, Any] | None) -> dict[str, Device]:
    if given is None or isinstance(given, Mapping):
        return described(given or {})
    with os_errors("read", path := Path(given)):
        text = decode_text(path.read_bytes(), path)
    try:
        tables = json.loads(text) if path.suffix.lower() == ".json" else tomllib.loads(text)
        return described(dict(tables))
    except (ValueError, TypeError, RecursionError) as fault:
        raise error("bad-file", f"{path} does not describe devices: {fault}") from None
