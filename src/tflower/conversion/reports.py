"""What the report of a conversion holds, and how a module is described in it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, NotRequired, TypedDict

from tflower.backends.tflite.builtins import Scale, builtin_named, describe_scale
from tflower.backends.tflite.state import INITIALIZES
from tflower.conversion.request import Target
from tflower.dialects.tf_saved_model import named_inputs, named_outputs, signature_key
from tflower.ir.constants import Constant
from tflower.ir.core import Op, Value
from tflower.ir.symbols import entry_functions
from tflower.verify.inputs.samples import SamplesReport
from tflower.verify.verdict import VerificationReport

if TYPE_CHECKING:
    from tflower.quantize.reports import LayerReport as LayerReport
    from tflower.quantize.reports import OutputReport as OutputReport
    from tflower.quantize.reports import QuantizationReport as QuantizationReport


class Tensor(Scale):
    dtype: str
    shape: list[int | None] | None


class Signature(TypedDict):
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]


class Written(TypedDict, total=False):
    """What the targets' parts of the report share."""

    size: int
    signatures: dict[str, Signature]
    ops: dict[str, int]


class ArenaReport(TypedDict):
    """docs/microcontrollers.md describes it. Sizes are in bytes."""

    size: int
    is_measured: bool
    reason: str
    tensors: int
    runtime: int
    peak_node: str
    peak_tensors: dict[str, int]
    tiled_ops: int
    added_work: float


class ProfileReport(TypedDict):
    fits: list[str]
    rewritten_ops: int
    oldest_runtime: str | None
    header: NotRequired[str]
    register: NotRequired[list[str]]
    variables: NotRequired[int]
    arena: NotRequired[ArenaReport]


class TfliteReport(Written, total=False):
    flex_ops: dict[str, int]
    custom_ops: dict[str, int]
    quantization: QuantizationReport
    profile: ProfileReport


class StateTensor(Tensor):
    argument: int
    result: int


class StablehloReport(Written, total=False):
    stablehlo_version: str | None
    arguments: list[str]
    results: list[str]
    state: dict[str, StateTensor]
    dynamic: bool


class SourceSize(TypedDict):
    size: int
    nodes: int | None


class GraphReport(Written, total=False):
    nodes: int
    source: SourceSize
    tensors: dict[str, dict[str, str]]


class MlirReport(Written, total=False):
    stage: str


class PartReport(TypedDict):
    device: str
    inference_type: str
    ops: dict[str, int]
    nodes: list[str]
    cost: float
    reasons: list[str]


class Cost(TypedDict):
    total: float
    handovers: float
    on_cpu: float


class PartitionReport(Written, total=False):
    metadata: str
    parts: list[PartReport]
    cost: Cost


class PreprocessingReport(TypedDict):
    folder: str
    signatures: dict[str, Signature]
    tensors: dict[str, str]
    """Those at the cut, each with its type and meaning in words."""


class Reproducer(TypedDict):
    folder: str
    files: list[str]
    nodes: int
    command: str


Timing = TypedDict("Timing", {"pass": str, "seconds": float})


class Report(TfliteReport, StablehloReport, GraphReport, MlirReport, PartitionReport, total=False):
    """Of these parts, a report has that of its own target."""

    target: Target
    verification: VerificationReport
    samples: list[SamplesReport]
    timings: list[Timing]
    preprocessing: PreprocessingReport
    reproducer: Reproducer


def describe_signatures(module: Op) -> dict[str, Signature]:
    return {
        signature_key(function): {
            "inputs": _tensors(named_inputs(function)),
            "outputs": _tensors(named_outputs(function)),
        }
        for function in entry_functions(module)
        if INITIALIZES not in function.attrs
    }


def describe_weights(module: Op) -> dict[str, int]:
    weights = [x for op in module.walk() if isinstance(x := op.attrs.get("value"), Constant)]
    return {"elements": sum(w.size for w in weights), "bytes": sum(w.nbytes for w in weights)}


def builtin_counts(module: Op) -> dict[str, int]:
    builtins = (builtin_named(op.name) for op in module.walk())
    return by_frequency(Counter(builtin.code for builtin in builtins if builtin))


def by_frequency(counter: Counter[str]) -> dict[str, int]:
    return dict(sorted(counter.items(), key=lambda item: (-item[1], item[0])))


def _tensors(values: Mapping[str, Value]) -> dict[str, Tensor]:
    return {
        name: {
            "dtype": value.dtype.user_name,
            "shape": [size if isinstance(size, int) else None for size in value.shape]
            if value.has_rank
            else None,
            **describe_scale(value),
        }
        for name, value in values.items()
    }
