"""What `compare` reports, as plain data."""

from __future__ import annotations

from typing import Literal, NotRequired, TypeAlias, TypedDict

from tflower.verify.coverage import CoverageReport
from tflower.verify.inputs.samples import SamplesReport

Status: TypeAlias = Literal["matches", "differs"]


class Pairing(TypedDict):
    a: str
    b: str
    matched_by: str


class OutputReport(Pairing):
    error: float | None
    difference: str | None


class LayerReport(TypedDict):
    name: str
    op: str
    shape: list[int]


class DivergenceReport(TypedDict):
    output: str
    call: int
    a: LayerReport
    b: LayerReport
    matched_by: str
    error: float | None
    difference: str
    last_agreeing: LayerReport | None
    unmatched_before: dict[str, list[LayerReport]]


class SignatureReport(TypedDict):
    a: str
    b: str
    status: Status
    tolerance: float
    calls: int
    feeds: Literal["given", "generated"]
    inputs: list[Pairing]
    outputs: list[OutputReport]
    failure: str | None
    first_divergence: DivergenceReport | None
    coverage: CoverageReport


class ModelReport(TypedDict):
    path: str
    format: str
    runtime: str


class ComparisonReport(TypedDict):
    status: Status
    a: ModelReport
    b: ModelReport
    signatures: list[SignatureReport]
    samples: NotRequired[list[SamplesReport]]
