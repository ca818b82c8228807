"""One signature of one of the two models, on whatever runs its format."""

from __future__ import annotations

from collections.abc import Sequence

from tflower.backends.tflite.integers.schemes import as_real
from tflower.dialects.tf_saved_model import named_inputs, named_outputs
from tflower.frontends.flattening import SHAPE_OPS, fixed_ops, flattened
from tflower.frontends.selection import Selection
from tflower.ir.core import Op
from tflower.runtimes.litert.runtime import LiteRT
from tflower.runtimes.numpy.runtime import ReadBack
from tflower.runtimes.probe import Probe
from tflower.runtimes.runtime import Feed, Runtime
from tflower.tools.compare.layers import Trace
from tflower.verify.distance import default_tolerance
from tflower.verify.reference import Reference


def sides_of(model: Selection) -> dict[str, Side]:
    """By signature. One with no outputs, such as `reset`, has nothing to compare."""
    reference = Reference(model)
    is_tfl = model.source.tfl_module is not None
    chosen = LiteRT(model.import_tfl()) if is_tfl else ReadBack(reference.module)
    return {k: Side(reference, chosen, k) for k, f in chosen.functions.items() if named_outputs(f)}


class Side:
    def __init__(self, reference: Reference, chosen: Runtime, key: str) -> None:
        """`chosen` has the model with the user's choices in place, and in its own types."""
        self.reference, self.model, self.key, self._chosen = reference, reference.model, key, chosen
        function: Op = chosen.functions[key]
        self.inputs, self.outputs = named_inputs(function), named_outputs(function)
        self.tolerance = default_tolerance(chosen.module)

    def trace(self, feeds: Sequence[Feed], output: str) -> Trace:
        """The tensors of the last call, less the weights and the arithmetic on shapes."""
        runtime = self._chosen
        if not isinstance(self.reference.own, LiteRT):
            runtime = ReadBack(flattened(self.model, [self.key]))
        function = runtime.functions[self.key]
        fixed = fixed_ops(function, also=SHAPE_OPS)
        values = [value for value in runtime.observable(function) if value.op not in fixed]
        arrays = Probe(runtime, values).last([(self.key, feed) for feed in feeds])
        real = {x: as_real(arrays[x], x) for x in values}
        return Trace(real, named_outputs(function)[output])
