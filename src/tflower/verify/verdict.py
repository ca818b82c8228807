"""What verification found."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias, TypedDict

from tflower.ir.diagnostics import Diagnostic
from tflower.runtimes.numpy.session import State
from tflower.runtimes.runtime import Calls, Feed

Status: TypeAlias = Literal["verified", "differs", "skipped"]


class VerificationReport(TypedDict):
    status: Status
    error: float | None
    """JSON has no infinity, so an error that is no distance, such as a wrong shape, is None."""
    reason: str
    tolerance: float | None
    calls: int
    runtime: str
    node: str


class FailedCall(NamedTuple):
    signature: str
    feed: Feed
    state: State
    """The source's, before the call."""


@dataclass
class Verdict:
    status: Status
    error: float | None = None
    reason: str = ""
    tolerance: float | None = None
    calls: Calls = ()
    runtime: str = ""
    fault: Diagnostic | None = None
    call: FailedCall | None = None

    def to_json(self) -> VerificationReport:
        return {
            "status": self.status,
            "error": None if self.error == math.inf else self.error,
            "reason": self.reason,
            "tolerance": self.tolerance,
            "calls": 0 if self.status == "skipped" else len(self.calls),
            "runtime": self.runtime,
            "node": self.fault.node if self.fault else "",
        }
