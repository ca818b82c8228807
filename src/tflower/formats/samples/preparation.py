"""What the user says is done to a sample before the model sees it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict

import numpy as np

from tflower.ir.diagnostics import error, suggestion
from tflower.ir.types import Array

Numbers: TypeAlias = float | str | Sequence[float]
_CHOICES = {"resize": ("stretch", "crop", "pad"), "channel_order": ("rgb", "bgr")}


class SampleSettings(TypedDict, total=False):
    """docs/sample-inputs.md describes them."""

    input_mean: Numbers | None
    input_std: Numbers | None
    resize: Literal["stretch", "crop", "pad"] | None
    channel_order: Literal["rgb", "bgr"] | None
    sample_rate: int | None
    ignore_columns: Sequence[str | int] | None
    max_samples: int | None


class Scaling(NamedTuple):
    """(x - mean) / std, with one number for all channels or one for each."""

    mean: Sequence[float] = (0,)
    std: Sequence[float] = (1,)

    @staticmethod
    def stated(mean: Numbers | None, std: Numbers | None) -> Scaling | None:
        if mean is None and std is None:
            return None
        scaling = Scaling(_numbers(mean, 0), _numbers(std, 1))
        if not np.isfinite([*scaling.mean, *scaling.std]).all() or 0 in scaling.std:
            raise error("bad-input", "the mean and the std must be finite, and the std not zero")
        return scaling

    def applied(self, array: Array, axis: int | None) -> Array:
        """`axis` is that of the channels, from the end."""
        channels = 1 if axis is None else array.shape[axis]
        for part in (part for part in self if len(part) not in (1, channels)):
            message = f"the normalization has {len(part)} numbers, for {channels} channels"
            raise error("bad-input", message)
        shape = (-1, *[1] * (-1 - axis)) if axis else ()
        scaled: Array = (array - np.reshape(self.mean, shape)) / np.reshape(self.std, shape)
        return scaled

    def __str__(self) -> str:
        mean, std = (",".join(f"{x:g}" for x in part) for part in self)
        return f"--input-mean {mean} --input-std {std}"


@dataclass(frozen=True)
class Preparation:
    scaling: Scaling | None = None
    resize: str = "stretch"
    channel_order: str = "rgb"
    sample_rate: int | None = None
    ignore_columns: Sequence[str | int] = ()
    max_samples: int | None = None

    @staticmethod
    def of(settings: Mapping[str, Any]) -> Preparation:
        """Settings that are about something else are passed over."""
        own = {k: x for k in SampleSettings.__annotations__ if (x := settings.get(k)) is not None}
        for name, choices in _CHOICES.items():
            if (given := own.get(name, choices[0])) not in choices:
                hint = suggestion(str(given), choices, "choices")
                raise error("bad-usage", f"{flag(name)} cannot be '{given}'", hint=hint)
        for name in ("sample_rate", "max_samples"):
            if not isinstance(given := own.get(name, 1), int) or not 0 < given < 2**31:
                raise error("bad-usage", f"{flag(name)} must be a positive integer, not {given}")
        if isinstance(own.get("ignore_columns"), str | int):
            own["ignore_columns"] = [own["ignore_columns"]]
        scaling = Scaling.stated(own.pop("input_mean", None), own.pop("input_std", None))
        return Preparation(scaling, **own)


def flag(setting: str) -> str:
    return "--" + setting.replace("_", "-").replace("columns", "column")


def _numbers(given: Numbers | None, default: float) -> list[float]:
    items = default if given is None else given.split(",") if isinstance(given, str) else given
    try:
        return list(map(float, np.ravel(items)))
    except ValueError:
        message = f"'{given}' is not a number, or one for each channel, as in 123.7,116.3,103.5"
        raise error("bad-usage", message) from None
