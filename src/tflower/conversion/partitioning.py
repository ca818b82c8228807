"""`tflower.partition`: chooses a device for each op of a .tflite file."""

from __future__ import annotations

import functools
import json
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tflower.api.conversion import Conversion, run_job
from tflower.api.model import Model, load
from tflower.backends.tflite.writer import ModelWriter
from tflower.conversion.job import Job
from tflower.conversion.tflite_files import imported_as_tfl, verify_on
from tflower.devices.partition.devices import Device, built_in, chosen, described
from tflower.devices.partition.filters import SKIP_OPS, Filter, name_of
from tflower.devices.partition.metadata import runtime_metadata
from tflower.devices.partition.plan import Part, Partitioner
from tflower.formats import flatbuffer
from tflower.formats.files import PathLike, os_errors
from tflower.formats.protos import decode_text
from tflower.frontends.opening import TfliteFile
from tflower.frontends.tensorflow.values import file_errors
from tflower.ir.diagnostics import Error, error
from tflower.ir.pass_manager import PassManager
from tflower.runtimes.litert.runtime import LiteRT
from tflower.tools.describe.model import builtin_counts, describe_signatures
from tflower.verify.distance import require_tolerance
from tflower.verify.error import VerificationError
from tflower.verify.feeds import GivenInputs, read_given
from tflower.verify.verifier import Verifier

_METADATA = ".rtmeta"
_APPROXIMATE_TOLERANCE = 5e-2


def partition(
    model: Model | PathLike,
    devices: Sequence[str] | str,
    *,
    descriptions: PathLike | Mapping[str, Mapping[str, Any]] | None = None,
    keep_on_cpu: Sequence[str] | str = (),
    approximate: bool = False,
    output: PathLike | None = None,
    verify: bool = True,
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
    require_tolerance(tolerance)
    tolerance = _APPROXIMATE_TOLERANCE if approximate and tolerance is None else tolerance
    model = model if isinstance(model, Model) else load(model)
    if not isinstance(model._source, TfliteFile):
        message = f"only a .tflite file can be partitioned, and this is a {model._source.format}"
        raise error(
            "bad-file", message, hint="convert it first: tflower convert MODEL -o model.tflite"
        )
    verifier = Verifier(model, read_given(verify_inputs), tolerance) if verify else None
    if output is not None and Path(output).suffix == _METADATA:
        raise error(
            "bad-usage", f"{output} would be both model and metadata", hint="name it .tflite"
        )

    def failure(job: Job, report: dict[str, Any]) -> Error:
        return VerificationError(report, *filter(None, [job.verdict.fault]))

    work = functools.partial(_run, partitioner=partitioner)
    return run_job(model, work, failure, PassManager(), verifier, output, "model.tflite")


def _described(given: PathLike | Mapping[str, Any] | None) -> dict[str, Device]:
    if given is None or isinstance(given, Mapping):
        return described(given or {})
    with os_errors("read", path := Path(given)), file_errors():
        text = decode_text(path.read_bytes(), path)
    try:
        tables = json.loads(text) if path.suffix.lower() == ".json" else tomllib.loads(text)
        return described(dict(tables))
    except (ValueError, TypeError, RecursionError) as fault:
        raise error("bad-file", f"{path} does not describe devices: {fault}") from None


def _run(job: Job, partitioner: Partitioner) -> dict[str, Any]:
    file, metadata = job.new_file(), job.new_file(_METADATA)
    job.run(module := imported_as_tfl(job), partitioner.passes)
    with job.manager.stage("write"), file.open("wb") as stream:
        writer = ModelWriter(module)
        flatbuffer.write(writer.model, stream)
        blocks = [writer.blocks[id(subgraph)] for subgraph in writer.model.subgraphs]
        metadata.write_bytes(runtime_metadata(blocks, partitioner.model))
    verify_on(job, LiteRT(module, file))
    work, handovers = sum(part.cost for part in partitioner.parts), partitioner.handover_cost
    return {
        "size": file.stat().st_size,
        "metadata": job.output.with_suffix(_METADATA).name,
        "signatures": describe_signatures(module),
        "ops": builtin_counts(module),
        "parts": list(map(_part_report, partitioner.parts)),
        "cost": {"total": work + handovers, "handovers": handovers, "on_cpu": partitioner.cpu_cost},
    }


def _part_report(part: Part) -> dict[str, Any]:
    codes = (op.attrs.get("custom_code") or op.name[4:].upper() for op in part.ops)
    return {
        "device": part.target.device,
        "inference_type": part.target.inference_type,
        "ops": dict(Counter(codes).most_common()),
        "nodes": list(dict.fromkeys(map(name_of, part.ops))),
        "cost": part.cost,
        "reasons": part.reasons,
    }
