"""`tflower.partition`: chooses a device for each op of a .tflite file."""

from __future__ import annotations

import functools
from collections import Counter
from pathlib import Path

from tflower.backends.tflite.writer import ModelWriter
from tflower.conversion.driver import Conversion, run_job
from tflower.conversion.error import VerificationError
from tflower.conversion.job import Job
from tflower.conversion.reports import PartReport, Report, builtin_counts, describe_signatures
from tflower.conversion.request import Request
from tflower.conversion.tflite_files import imported_as_tfl
from tflower.devices.partition.filters import name_of
from tflower.devices.partition.metadata import runtime_metadata
from tflower.devices.partition.plan import Part, Partitioner
from tflower.formats import flatbuffer
from tflower.ir.diagnostics import Error, error
from tflower.runtimes.registry import runtimes_for

_METADATA = ".rtmeta"


def partition_file(request: Request, partitioner: Partitioner) -> Conversion:
    model, output = request.model, request.output
    if model.source.tfl_module is None:
        message = f"only a .tflite file can be partitioned, and this is a {model.source.format}"
        raise error(
            "bad-file", message, hint="convert it first: tflower convert MODEL -o model.tflite"
        )
    if output is not None and Path(output).suffix == _METADATA:
        raise error(
            "bad-usage", f"{output} would be both model and metadata", hint="name it .tflite"
        )

    def failure(job: Job, report: Report) -> Error:
        return VerificationError(report, *filter(None, [job.verdict.fault]))

    work = functools.partial(_run, partitioner=partitioner)
    return run_job(request, work, "model.tflite", failure)


def _run(job: Job, partitioner: Partitioner) -> Report:
    file, metadata = job.new_file(), job.new_file(_METADATA)
    job.run(module := imported_as_tfl(job), partitioner.passes)
    with job.manager.stage("write"), file.open("wb") as stream:
        writer = ModelWriter(module)
        flatbuffer.write(writer.model, stream)
        blocks = [writer.blocks[id(subgraph)] for subgraph in writer.model.subgraphs]
        metadata.write_bytes(runtime_metadata(blocks, partitioner.model))
    job.verify(*runtimes_for("tflite", module, file))
    work, handovers = sum(part.cost for part in partitioner.parts), partitioner.handover_cost
    return {
        "size": file.stat().st_size,
        "metadata": job.output.with_suffix(_METADATA).name,
        "signatures": describe_signatures(module),
        "ops": builtin_counts(module),
        "parts": list(map(_part_report, partitioner.parts)),
        "cost": {"total": work + handovers, "handovers": handovers, "on_cpu": partitioner.cpu_cost},
    }


def _part_report(part: Part) -> PartReport:
    codes = (op.attrs.get("custom_code") or op.name[4:].upper() for op in part.ops)
    return {
        "device": part.target.device,
        "inference_type": part.target.inference_type,
        "ops": dict(Counter(codes).most_common()),
        "nodes": list(dict.fromkeys(map(name_of, part.ops))),
        "cost": part.cost,
        "reasons": part.reasons,
    }
