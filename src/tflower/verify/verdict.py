"""What verification found."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, NotRequired, TypeAlias, TypedDict, get_args

from tflower.ir.diagnostics import Diagnostic, error
from tflower.runtimes.numpy.session import State
from tflower.runtimes.runtime import Feed
from tflower.verify.coverage import CoverageReport
from tflower.verify.inputs.script import Call, Effort

Status: TypeAlias = Literal["verified", "differs", "skipped"]
Verify: TypeAlias = bool | Effort
"""Whether to verify, or how hard."""


def effort_of(verify: Verify) -> Effort:
    if isinstance(verify, str) and verify not in get_args(Effort):
        raise error(
            "bad-usage", f"'{verify}' is no way to verify", hint="say 'thorough', or nothing"
        )
    return "thorough" if verify == "thorough" else "default"


class DeviceReport(TypedDict):
    """What came of the file on a runtime that it was made for."""

    runtime: str
    status: Literal["ran", "compiled", "not run"]
    calls: NotRequired[int]
    cpu_ops: NotRequired[int]
    """Those that a compiler for an NPU left to the CPU."""
    reason: NotRequired[str]


class VerificationReport(TypedDict):
    status: Status
    error: float | None
    """JSON has no infinity, so an error that is no distance, such as a wrong shape, is None."""
    reason: str
    tolerance: float | None
    calls: int
    runtime: str
    node: str
    coverage: CoverageReport | None
    devices: list[DeviceReport]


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
    calls: Sequence[Call] = ()
    runtime: str = ""
    fault: Diagnostic | None = None
    call: FailedCall | None = None
    coverage: CoverageReport | None = None
    devices: list[DeviceReport] = field(default_factory=list)

    def refuse(self, fault: Diagnostic, error: float = math.inf) -> None:
        self.status, self.error, self.reason, self.fault = "differs", error, fault.message, fault

    def to_json(self) -> VerificationReport:
        made = self.coverage["kernels"].values() if self.coverage and not self.fault else ()
        return {
            "status": self.status,
            "error": None if self.error == math.inf else self.error,
            "reason": self.reason,
            "tolerance": self.tolerance,
            "calls": 0 if self.status == "skipped" else max(made, default=len(self.calls)),
            "runtime": self.runtime,
            "node": self.fault.node if self.fault else "",
            "coverage": self.coverage,
            "devices": self.devices,
        }
