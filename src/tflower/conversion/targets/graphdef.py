"""`convert(to="graphdef")`"""

from __future__ import annotations

from pathlib import Path

from tflower.backends.tensorflow import frozen, pipeline
from tflower.conversion.graph_report import before_and_after
from tflower.conversion.job import Job
from tflower.conversion.reports import GraphReport, describe_signatures
from tflower.conversion.request import Settings
from tflower.dialects.tf_saved_model import EXPORTED_NAMES, INDEX_PATH
from tflower.frontends.tensorflow.frozen import FrozenGraph
from tflower.ir.core import Op
from tflower.ir.symbols import argument_attrs, entry_functions
from tflower.runtimes.numpy.runtime import ReadBack

FILE_NAME = "model.pb"


def convert(job: Job, settings: Settings) -> GraphReport:
    file, key = job.new_file(), job.model.only_signature()
    module = job.simplify(job.imported([key]))
    job.run(module, pipeline.OPTIMIZATIONS)
    signatures = describe_signatures(module)
    graph = frozen.freeze(module.clone({}) if job.verifier else module, job.manager)
    with job.manager.stage("write"):
        frozen.write(graph.graph_def, file)
    job.verify(ReadBack(module, lambda: _read_back(file, key, graph)))
    return before_and_after(job.model, graph.graph_def, file) | {
        "signatures": signatures,
        "tensors": {
            side: {name: f"{edge.node}:{edge.port}" for name, edge in edges.items()}
            for side, edges in (("inputs", graph.inputs), ("outputs", graph.outputs))
        },
    }


def _read_back(file: Path, key: str, graph: frozen.Frozen) -> Op:
    """Under the source's names, which the graph's may not be."""
    inputs, outputs = ([str(x) for x in side.values()] for side in (graph.inputs, graph.outputs))
    module = FrozenGraph(file).import_module([], inputs, outputs)
    [function] = entry_functions(module)
    bound = argument_attrs(function)[len(inputs) :]
    function.attrs |= {
        EXPORTED_NAMES: (key,),
        "arg_attrs": (*({INDEX_PATH: (name,)} for name in graph.inputs), *bound),
        "res_attrs": tuple({INDEX_PATH: (name,)} for name in graph.outputs),
    }
    return module
