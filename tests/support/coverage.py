"""Which ops run, which convert, and which have been compared with TensorFlow."""

import textwrap

from tests.support.case import FAMILIES, cases_of
from tflower.backends.stablehlo import builder as stablehlo
from tflower.backends.stablehlo.pipeline import tf_rules
from tflower.backends.stablehlo.unsupported import SIZED_BY_DATA
from tflower.backends.tflite import pipeline
from tflower.backends.tflite.builder import PREPARATIONS
from tflower.backends.tflite.builtins import BUILTINS
from tflower.formats import protos
from tflower.ir.rewrite import RuleSet
from tflower.ops.core.registry import EVALUATIONS, NESTED_KERNELS
from tflower.ops.core.semantics import NEVER_ALONE

_BY_PASSES = (
    "Case", "CheckNumerics", "EmptyTensorList", "If", "InitializeTable", "LookupTableFind",
    "LookupTableImport", "LookupTableSize", "Rank", "Stack", "TensorArray", "TensorList", "While",
    "OptionalFromValue", "OptionalGetValue", "OptionalNone",
    "StatelessCase", "StatelessIf", "StatelessWhile", "XlaIf", "XlaWhile", "_If", "_While", "For",
)  # fmt: skip
_MLIR_ONLY = {"MlirLocalVarOp"}
_REFUSED = {"TensorArrayGradV3", "TensorArraySplitV3", "TensorListSplit"}
_HEAD = """# Ops

`scripts/list_ops.py` writes this page from the op registries. Besides the ops below, tflower reads
constants, placeholders, variables, hash tables, calls, and TensorFlow 1's Switch, Merge, Enter,
Exit and NextIteration. An op that is not listed does no harm where no chosen output needs it.
"""
_CONVERTS = """\
Some convert only for certain types or attributes. `tflower inspect` gives the answer for a
model, with the reason for any refusal."""
_ONLY_RUNS = """\
`tflower run` has these. They convert only where their inputs are constant, so that they fold."""
_STABLEHLO = """\
The lists above are for TFLite. These ops also need numeric types, and sizes that follow from the
inputs' shapes: see [StableHLO and XLA](stablehlo.md)."""
_BUILTINS = "Each is written at the lowest op version that can run it."


def ops_in(graph_def):
    bodies = (function.node_def for function in graph_def.library.function)
    return {node.op for nodes in (graph_def.node, *bodies) for node in nodes}


def ops_of_cases():
    cases = (case for family in FAMILIES for case in cases_of(family))
    return set().union(*(ops_in(protos.new("GraphDef").FromString(case.graph)) for case in cases))


def ops_of_saved_models(folder):
    models = (protos.read("SavedModel", path) for path in folder.glob("*/saved_model.pb"))
    return set().union(*(ops_in(model.meta_graphs[0].graph_def) for model in models))


def interpreted():
    names = {name for name in (*EVALUATIONS, *NESTED_KERNELS) if name.startswith("tf.")}
    names -= NEVER_ALONE.keys()
    return {name.removeprefix("tf.") for name in names if not name.endswith("Region")} - _MLIR_ONLY


def unrecordable():
    """TensorFlow runs these only inside its XLA and TPU runtimes. The passes that make them are
    tested by running a graph before and after. The detection op is compared with LiteRT's kernel.
    """
    files = ("tflower.ops.xla.launches", "tflower.ops.xla.replicas")
    kernels = (EVALUATIONS | NESTED_KERNELS).items()
    found = {name[3:] for name, run in kernels if getattr(run, "__module__", "") in files}
    found |= {"XlaClusterOutput", "XlaIf", "XlaWhile", "_If", "_While"}
    found |= {"AssignVariableXlaConcatND", "ReadVariableXlaSplitND"}
    return found | {"TFLite_Detection_PostProcess"}


def convertible():
    """Those that a rule or a pass of the TFLite back end knows."""
    rules = RuleSet(PREPARATIONS, pipeline._lowering_rules()).roots
    return {
        name for name in interpreted() if f"tf.{name}" in rules or name.startswith(_BY_PASSES)
    } - _REFUSED


def convertible_to_stablehlo():
    rules = RuleSet(tf_rules(), stablehlo.LOWERINGS).roots - SIZED_BY_DATA
    known = {name for name in interpreted() if f"tf.{name}" in rules or name.startswith(_BY_PASSES)}
    return known - _REFUSED | {"XlaCallModule"}


def ops_page():
    tables = [
        _section("Ops that run and convert", _CONVERTS, convertible()),
        _section("Ops that only run", _ONLY_RUNS, interpreted() - convertible()),
        _section("Ops that convert to StableHLO", _STABLEHLO, convertible_to_stablehlo()),
        _section(
            "TFLite builtins that tflower writes", _BUILTINS, {b.code for b in BUILTINS.values()}
        ),
    ]
    return "\n".join([_HEAD, *tables])


def _section(title, about, names):
    return (
        f"## {title} ({len(names)})\n\n{about}\n\n{textwrap.fill(', '.join(sorted(names)), 100)}\n"
    )
