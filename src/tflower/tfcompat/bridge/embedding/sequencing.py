"""`-tf-embedding-sequencing`"""

from __future__ import annotations

from tflower.ir.core import Op
from tflower.ir.named_passes import named_pass
from tflower.ir.rewrite import Builder
from tflower.passes.outline import Outliner
from tflower.tfcompat.bridge.embedding.pieces import make_piece
from tflower.tfcompat.bridge.embedding.stages import divide
from tflower.tfcompat.bridge.embedding.step import find_loop, find_step, tagged_ops


@named_pass("tf-embedding-sequencing")
def sequence_embeddings(module: Op, *, parallel_iterations: int = 0) -> None:
    """Run a step's host ops, lookups, dense layers and table updates as four calls, in order."""
    if not (tagged := tagged_ops(module)):
        return
    step, outliner = find_step(tagged), Outliner(module)
    if (loop := find_loop(module, step)) and parallel_iterations > 0:
        loop.attrs["parallel_iterations"] = parallel_iterations
    stages, body = divide(step, outliner.symbols), step.function.body
    *old, end = body
    builder, values = Builder.preceding(end), {x: x for x in body.arguments}
    for stage, ops in stages.items():
        make_piece(step, outliner, f"_func_{stage.name}", ops).run(builder, values)
    end.set_operands(values[x] for x in end.operands)
    for op in reversed(old):
        op.erase()
