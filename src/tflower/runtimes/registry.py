"""The runtimes on which each target's file is verified."""

from __future__ import annotations

import pkgutil
from pathlib import Path

from tflower.ir.core import Op
from tflower.runtimes.runtime import Runtime

RUNTIMES = {
    "stablehlo": ["xla.runtime:Xla"],
    "tflite": [
        "litert.runtime:LiteRT",
        "litert.runtime:PlainLiteRT",
        "gpu.runtime:Gpu",
        "micro.runtime:Micro",
        "vela.runtime:Vela",
    ],
}
"""Without a target's first, verification is skipped. The others run where they are installed."""


def runtimes_for(
    target: str, module: Op, file: Path | None, profile: str | None = None
) -> list[Runtime]:
    kinds = (pkgutil.resolve_name(f"{__package__}.{name}") for name in RUNTIMES[target])
    return [kind(module, file) for kind in kinds if kind.profile in (None, profile)]
