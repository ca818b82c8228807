"""How a failed verification reaches the caller."""

from __future__ import annotations

from typing import Any

from tflower.ir.diagnostics import Diagnostic, Error


class VerificationError(Error):
    """The converted model does not match its source. `report` is as in `Conversion`."""

    def __init__(self, report: dict[str, Any], *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.report = report
