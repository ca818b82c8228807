"""`convert(to="stablehlo")`"""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path

from tflower.backends.stablehlo import pipeline, writer, xla
from tflower.backends.stablehlo.interface import order_interface
from tflower.backends.stablehlo.state import state_arguments, state_results
from tflower.backends.stablehlo.tuning import TUNINGS
from tflower.conversion.job import Job
from tflower.conversion.reports import StablehloReport, StateTensor, describe_signatures
from tflower.conversion.request import StablehloSettings
from tflower.dialects.tf_saved_model import named_inputs, named_outputs, signature_key
from tflower.formats.files import write_arrays
from tflower.ir.core import Op
from tflower.ir.diagnostics import error, suggestion
from tflower.ir.pass_manager import with_options
from tflower.ir.symbols import entry_functions, symbol_table
from tflower.runtimes.registry import runtimes_for

FILE_NAME = "model.stablehlo"


def convert(job: Job, settings: StablehloSettings) -> StablehloReport:
    tune_for, stablehlo_version = settings.get("tune_for"), settings.get("stablehlo_version")
    if tune_for is not None and tune_for not in TUNINGS:
        hint = suggestion(tune_for, TUNINGS, "choices")
        raise error("bad-usage", f"there is no tuning for '{tune_for}'", hint=hint)
    version, file = _artifact_version(job.output, stablehlo_version), job.new_file()
    module = job.simplify(job.imported([job.model.only_signature()]))
    [function] = entry_functions(module)
    names = {"inputs": tuple(job.model.shapes), "outputs": tuple(job.model.outputs)}
    job.run(module, [with_options(order_interface, **names), *pipeline.passes(tune_for)])
    symbols = symbol_table(module)
    initial = {x: symbols[x].attrs["value"].array() for x in state_arguments(function).values()}
    with job.manager.stage("write"):
        _write(function, file, version)
        if initial:
            write_arrays(job.new_file(".npz"), initial)
    report: StablehloReport = {
        "size": file.stat().st_size,
        "stablehlo_version": version,
        **_describe(function),
    }
    job.verify(*runtimes_for("stablehlo", module, file))
    return report


def _artifact_version(output: Path, given: str | None) -> str | None:
    """None for text."""
    suffix = output.suffix.lower()
    if given is None and suffix != ".mlirbc":
        return None
    if suffix == ".mlir":
        hint = "name the output .mlirbc"
        raise error("bad-usage", "only a portable artifact has a StableHLO version", hint=hint)
    xla.require("a portable artifact")
    oldest, settled, newest = xla.version_range()
    version = given or settled
    is_valid = re.fullmatch(r"\d{1,4}\.\d{1,4}\.\d{1,4}", version, re.ASCII)
    if not is_valid or not _numbers(oldest) <= _numbers(version) <= _numbers(newest):
        hint = f"the installed JAX writes {oldest} to {newest}"
        raise error("bad-usage", f"'{version}' is not a StableHLO version", hint=hint)
    return version


def _numbers(version: str) -> list[int]:
    return list(map(int, version.split(".")))


def _write(function: Op, file: Path, version: str | None) -> None:
    with file.open("w", encoding="ascii", newline="\n") as stream:
        writer.write(function, stream)
    if version is not None:
        try:
            file.write_bytes(xla.portable_artifact(file.read_bytes(), version))
        except xla.XlaError as fault:
            message = f"StableHLO {version} cannot hold the model: {fault}"
            raise error("unsupported-op", message, hint="try a later version") from None


def _describe(function: Op) -> StablehloReport:
    assert function.parent is not None
    arguments, new_state = state_arguments(function), state_results(function)
    results, signatures = list(named_outputs(function)), describe_signatures(function.parent)
    outputs = signatures[signature_key(function)]["outputs"]
    state: dict[str, StateTensor] = {
        name: {
            **outputs.pop(new_state[name]),
            "argument": argument.index,
            "result": results.index(new_state[name]),
        }
        for argument, name in arguments.items()
    }
    counts = Counter(op.name for op in function.body.walk() if not op.info.terminator)
    return {
        "signatures": signatures,
        "arguments": [*named_inputs(function), *state],
        "results": [*outputs, *state],
        "state": state,
        "dynamic": writer.is_dynamic(function),
        "ops": dict(counts.most_common()),
    }
