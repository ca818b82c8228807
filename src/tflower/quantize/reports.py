"""What the report of a quantized conversion holds."""

from __future__ import annotations

from typing import TypedDict

from tflower.backends.tflite.builtins import Scale


class ErrorReport(TypedDict):
    error: float | None
    snr_db: float | None


class TaskReport(TypedDict, total=False):
    top_agreement: float
    kl_divergence: float
    cosine: float


class OutputReport(ErrorReport, TaskReport):
    pass


class KeptLayer(TypedDict):
    node: str
    op: str
    precision: str


class LayerReport(KeptLayer, ErrorReport):
    rounding_snr_db: float | None


class QuantizationReport(TypedDict, total=False):
    """docs/quantization.md describes it."""

    mode: str
    calibration_feeds: int
    precisions: dict[str, int]
    scales: dict[str, dict[str, dict[str, Scale]]]
    error: float | None
    snr_db: float | None
    measured_on: str | None
    calls: int
    outputs: dict[str, dict[str, OutputReport]]
    judged_before_suppression: list[str]
    kept: list[KeptLayer]
    narrowed: list[KeptLayer]
    layers: list[LayerReport]
