"""`-tf-standard-pipeline`: what TensorFlow runs on a graph that it has just imported."""

from __future__ import annotations

from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic
from tflower.ir.named_passes import named_pass
from tflower.ir.pass_manager import Pass
from tflower.tfcompat.bridge.launches import form_launches
from tflower.tfcompat.passes.canonicalize import canonicalize
from tflower.tfcompat.passes.cse import merge_duplicates
from tflower.tfcompat.passes.executor.coarsen_islands import coarsen_islands
from tflower.tfcompat.passes.executor.pruning import prune_graphs
from tflower.tfcompat.passes.inliner import inline
from tflower.tfcompat.passes.passthrough import materialize_passthrough_ops
from tflower.tfcompat.passes.shapes.inference import infer_shapes
from tflower.tfcompat.passes.symbol_dce import remove_dead_symbols


@named_pass("tf-standard-pipeline")
def standard_pipeline(
    module: Op, *, enable_inliner: bool = False, form_clusters: bool = False
) -> list[Diagnostic]:
    """Leave the executor dialect where possible, canonicalize, infer shapes and clean up."""
    passes: list[Pass] = [
        prune_graphs,
        coarsen_islands,
        materialize_passthrough_ops,
        *([form_launches] if form_clusters else []),
        canonicalize,
        infer_shapes,
        *([inline] if enable_inliner else []),
        remove_dead_symbols,
        # Sharper types let more fold.
        canonicalize,
        merge_duplicates,
    ]
    return [note for run in passes for note in run(module) or ()]
