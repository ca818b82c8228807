"""How a failed verification reaches the caller."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tflower.ir.diagnostics import Diagnostic, Error

if TYPE_CHECKING:
    from tflower.conversion.reports import Report


class VerificationError(Error):
    """The converted model does not match its source. `report` is as in `Conversion`."""

    def __init__(self, report: Report, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.report = report
