"""`--max-error`: finds few layers that, with more precision, bring the error under a bound."""

from __future__ import annotations

import bisect
from collections.abc import Mapping, Sequence

from tflower.api.quantization.measuring import Gauge, largest_error
from tflower.api.quantization.settings import Progress
from tflower.ir.core import Op
from tflower.tflite.quantize.post_training.groups import only_moves
from tflower.tflite.quantize.post_training.plan import Precision
from tflower.tflite.quantize.post_training.quantizer import Build, Quantizer

_CALLS_FOR_RANKING = 8


def layers_in(quantizer: Quantizer, build: Build) -> list[Op]:
    """Those that the build rounds. A table's rows may be rounded for the layer that reads them."""
    return [op for op in quantizer.layers if op in build.precisions or only_moves(op)]


class Search:
    def __init__(
        self, quantizer: Quantizer, gauge: Gauge, bound: float, progress: Progress
    ) -> None:
        self._quantizer, self._gauge = quantizer, gauge
        self._bound, self._progress = bound, progress

    def changes(self, layers: Sequence[Op], finer: Sequence[Precision]) -> dict[Op, Precision]:
        """The worst layers that suffice, less each of them that then proves needless.

        If nothing meets it, the answer gives every layer the finest precision.
        """
        finest = dict.fromkeys(layers, finer[-1])
        if not self._meets(finest):
            return finest
        ranked = self._worst_first(finest)
        count = bisect.bisect_left(
            range(len(ranked)),
            True,
            key=lambda n: self._meets(dict.fromkeys(ranked[:n], finer[-1])),
        )
        kept = dict.fromkeys(ranked[:count], finer[-1])
        for precision in (self._quantizer.precision, *finer[:-1]):
            candidates = [layer for layer in reversed(kept) if kept[layer] == finer[-1]]
            kept = self._lowered(kept, candidates, precision)
        return {op: chosen for op, chosen in kept.items() if chosen != self._quantizer.precision}

    def _meets(self, changes: Mapping[Op, Precision]) -> bool:
        distances = self._gauge.outputs(self._quantizer.build(changes).module)
        return largest_error(distances) <= self._bound

    def _worst_first(self, finest: Mapping[Op, Precision]) -> list[Op]:
        """By the noise in the outputs when only that layer is coarse."""
        noise = {}
        for done, layer in enumerate(finest):
            self._progress("ranking layers", done, len(finest))
            build = self._quantizer.build({**finest, layer: self._quantizer.precision})
            distances = self._gauge.outputs(build.module, _CALLS_FOR_RANKING)
            noise[layer] = sum(distance.noise_share for distance in distances.values())
        return sorted(noise, key=noise.__getitem__, reverse=True)

    def _lowered(
        self, kept: dict[Op, Precision], candidates: Sequence[Op], precision: Precision
    ) -> dict[Op, Precision]:
        for done, layer in enumerate(candidates):
            self._progress(f"trying {precision}", done, len(candidates))
            if self._meets(trial := kept | {layer: precision}):
                kept = trial
        return kept
