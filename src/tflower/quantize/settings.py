"""What the user asks of quantization, checked before any work is done."""

from __future__ import annotations

import fnmatch
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from tflower.backends.tflite.builtins import BUILTINS
from tflower.ir.core import Op
from tflower.ir.diagnostics import error, suggestion
from tflower.ir.locations import nodes
from tflower.quantize.plan import FLOAT, Precision

Progress: TypeAlias = Callable[[str, int, int | None], None]
"""Hears what is being done, how many of its steps are done, and how many there are, if known."""

_MODES = {
    "dynamic": Precision(32, 8),
    "float16": Precision(32, 16),
    "int8": Precision(8, 8),
    "int16": Precision(16, 8),
}
_END_TYPES = ("float32", "int8", "uint8", "int16")


@dataclass(frozen=True)
class CheckedSettings:
    mode: str
    progress: Progress
    calibration: Any = None
    weight_bits: int = 8
    input_type: str = "float32"
    output_type: str = "float32"
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    max_error: float | None = None
    layer_errors: bool = False
    integer_only: bool = False
    """No op stays in float by choice."""
    all_ops: bool = False
    """The ops between a transformer's layers do not."""
    has_profile: bool = False
    max_size: int | None = None

    def __post_init__(self) -> None:
        _require_among(self.mode, list(_MODES), "modes of quantization")
        _require_among(str(self.weight_bits), ["4", "8"], "widths of weights")
        for dtype in (self.input_type, self.output_type):
            _require_among(dtype, _END_TYPES, "types of inputs and outputs")
        if self.max_error is not None and not 0 <= self.max_error < math.inf:
            raise error("bad-usage", f"--max-error must be at least 0, not {self.max_error}")
        if self.mode == "float16" and self.weight_bits != 8:
            raise error("bad-usage", "--weight-bits does not apply to --quantize float16")
        if self.max_size is not None and (self.mode == "float16" or self.weight_bits != 8):
            other = "--quantize float16" if self.mode == "float16" else "--weight-bits"
            raise error("bad-usage", f"--max-size chooses the weights' bits, and so does {other}")
        if self.all_ops and not self.is_integer:
            raise error("bad-usage", "--all-ops needs --quantize int8 or int16")
        if self.is_integer and self.calibration is None:
            hint = "give --calibration real inputs: a folder of images, WAV or .npz files, or a CSV"
            raise error("bad-usage", f"--quantize {self.mode} needs calibration data", hint=hint)
        if not self.is_integer and {self.input_type, self.output_type} != {"float32"}:
            raise error("bad-usage", "integer inputs and outputs need --quantize int8 or int16")

    @property
    def is_integer(self) -> bool:
        return _MODES[self.mode].activations < 32

    @property
    def is_all_integer(self) -> bool:
        return self.is_integer and (self.integer_only or self.all_ops)

    @property
    def precision(self) -> Precision:
        return _MODES[self.mode]._replace(weights=4) if self.weight_bits == 4 else _MODES[self.mode]

    @property
    def bound(self) -> float:
        return math.inf if self.max_error is None else self.max_error

    @property
    def finer_precisions(self) -> list[Precision]:
        """What a layer may be given to lessen the error, the cheapest first."""
        finer = [_MODES[self.mode]] if self.weight_bits == 4 else []
        finer += {"dynamic": [_MODES["float16"]], "int8": [_MODES["int16"]]}.get(self.mode, [])
        return finer if self.integer_only else [*finer, FLOAT]

    @property
    def rescues(self) -> tuple[Precision, list[Precision]]:
        """What saves a model from noise: for ops without weights, and in turn for those with them.

        LiteRT's 16-bit kernels are slower than its float ones, so they are not among these.
        """
        wider = [_MODES[self.mode]] if self.weight_bits == 4 else []
        if self.integer_only:
            return self.precision, wider
        if self.mode == "float16":
            return FLOAT, [FLOAT]
        if not self.is_integer:
            return FLOAT, [*wider, _MODES["float16"], FLOAT]
        return FLOAT, [*wider, _MODES["dynamic"], _MODES["float16"], FLOAT]

    def excluded(self, ops: Sequence[Op]) -> set[Op]:
        included = _matching(self.include, ops) if self.include else set(ops)
        return set(ops) - included | _matching(self.exclude, ops)


def _require_among(given: str, choices: Sequence[str], what: str) -> None:
    if given not in choices:
        message = f"'{given}' is not among the {what}"
        raise error("bad-usage", message, hint=suggestion(given, choices, what))


def node_names(op: Op) -> list[str]:
    """The user's nodes that the op was made from. The first is the one that gave its result."""
    # TensorFlow's converter joins them with semicolons.
    return [name for node in nodes(op.location) for name in node.name.split(";") if name]


def node_name(op: Op) -> str:
    return next(iter(node_names(op)), "")


def _matching(patterns: Sequence[str], ops: Sequence[Op]) -> set[Op]:
    names = {op: [*node_names(op), BUILTINS[op.name].code] for op in ops}
    found: set[Op] = set()
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        matches = {op for op in ops if any(_matches(name, pattern) for name in names[op])}
        if not matches:
            known = dict.fromkeys(name for group in names.values() for name in group)
            message = f"'{pattern}' matches no node that computes on floats"
            raise error("unknown-name", message, hint=suggestion(pattern, known, "names"))
        found |= matches
    return found


def _matches(name: str, pattern: str) -> bool:
    """A pattern also matches all that is inside the scopes that it matches."""
    return name == pattern or any(
        fnmatch.fnmatchcase(name, glob) for glob in (pattern, f"{pattern}/*")
    )
