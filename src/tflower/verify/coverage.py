"""What a comparison covered, for reports."""

from __future__ import annotations

from typing import TypedDict


class SignatureCoverage(TypedDict):
    calls: int
    sizes: dict[str, list[list[int]]]
    """For each input that has an unknown size, the shapes that it was given."""
    values: list[str]
    branches: int
    branches_taken: int
    not_reached: list[str]
    unchanging_outputs: list[str]
    """No input made any difference to these, so their agreement proves little."""
    same_as: str | None
    """A signature with the very same ops on both sides, whose calls stand for this one's."""


class CoverageReport(TypedDict):
    reference: str
    """What ran the source."""
    kernels: dict[str, int]
    """How many calls each runtime, or set of kernels, made."""
    too_slow: list[str]
    """The kernels that were left out, since one call would have exceeded the budget."""
    set_aside: int
    """The calls in which rounding or NaN decided an output, which was then not compared."""
    signatures: dict[str, SignatureCoverage]
