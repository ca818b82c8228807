"""What the user asks of a conversion."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypedDict

from tflower.formats.files import PathLike
from tflower.formats.samples.preparation import SampleSettings
from tflower.frontends.selection import Selection
from tflower.ir.pass_manager import Pass
from tflower.verify.inputs.given import GivenInputs
from tflower.verify.verdict import Verify

Target: TypeAlias = Literal["tflite", "c", "stablehlo", "graphdef", "saved-model", "mlir"]
PassState: TypeAlias = Literal["enabled", "disabled", "fallback"]
Labels: TypeAlias = PathLike | Sequence[str]
EdgeType: TypeAlias = Literal["float32", "int8", "uint8", "int16"]


class QuantizationSettings(TypedDict, total=False):
    """docs/quantization.md describes them."""

    quantize: Literal["dynamic", "float16", "int8", "int16"] | None
    calibration: Any
    weight_bits: int | None
    input_type: EdgeType | None
    output_type: EdgeType | None
    include: Sequence[str] | None
    exclude: Sequence[str] | None
    max_error: float | None
    max_size: int | str | None
    all_ops: bool | None
    layer_errors: bool | None
    progress: Callable[[str, int, int | None], None] | None


class MeasuringSettings(QuantizationSettings, SampleSettings):
    """What it takes to quantize a model on the user's samples."""


class CuttingSettings(TypedDict, total=False):
    """For the targets that cannot decode, parse or tokenize."""

    preprocessing: PathLike | None


class TfliteSettings(MeasuringSettings, CuttingSettings, total=False):
    allow_flex: bool
    allow_custom_ops: bool
    weight_signatures: bool
    allow_float32: bool
    profile: Literal["gpu", "micro", "integer-only"] | None
    oldest_runtime: str | None
    allow_int32: bool
    runtime_python: PathLike | None
    max_arena: int | str | None
    labels: Labels | None


class StablehloSettings(CuttingSettings, total=False):
    tune_for: Literal["cpu", "iree"] | None
    stablehlo_version: str | None


class MlirSettings(TypedDict, total=False):
    stage: str
    locations: bool


class Settings(TfliteSettings, StablehloSettings, MlirSettings):
    """Every target's own, named as the command's flags are."""


TARGET_SETTINGS: dict[Target, Sequence[str]] = {
    "c": [name for name in TfliteSettings.__annotations__ if name != "allow_flex"],
    "graphdef": [],
    "mlir": list(MlirSettings.__annotations__),
    "saved-model": [],
    "stablehlo": list(StablehloSettings.__annotations__),
    "tflite": list(TfliteSettings.__annotations__),
}
"""Each target has a file of its name in `targets/`."""


@dataclass(frozen=True)
class Request:
    """The arguments of `tflower.convert`."""

    model: Selection
    to: Target = "tflite"
    output: PathLike | None = None
    verify: Verify = True
    verify_inputs: GivenInputs | None = None
    tolerance: float | None = None
    passes: Sequence[Pass] = ()
    pass_states: Mapping[str, PassState] = field(default_factory=dict)
    dump_ir: PathLike | None = None
    reproducer: PathLike | None = None
    settings: Settings = field(default_factory=lambda: Settings())
