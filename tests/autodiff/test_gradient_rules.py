"""Each op's gradient, on the rows of tests/cases/.

By default a sample runs, with a row for each op. `make test-all` runs every row.
"""

import re

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import tflower
from tests.support.case import FAMILIES, cases_of
from tests.support.coverage import ops_in
from tests.support.gradients import assert_gradients, case_model, case_module, differentiate, run
from tests.support.running import assert_matches
from tests.support.sampling import sample
from tests.support.xla import run_xla
from tflower.api.derived import DerivedModel
from tflower.autodiff.activity import is_differentiable
from tflower.formats import protos
from tflower.ops.core import registry
from tflower.runtimes.litert import engine as litert_engine

REFUSED = re.compile(
    "NonMaxSuppressionV5|CombinedNonMax|Gamma|IgammaGradA|PreventGradient|SparseReduce(Max|SumSparse)"
    "|(Ragged|Sparse)Bincount|CountSparseOutput|datasets-|control_flow-split"
    "|MatrixDiagPartV3-fed_k|Prod-fed_axes|ScatterNd-lenient|map_gradient-v1|BeamSearch"
)
# Finite differences cannot judge these. The rows of `kinks` judge those that have a gradient.
BY_CONVENTION = re.compile(
    "fake_quantization-|quantized-|kinks-|QuantizeAndDequantize|StopGradient|Range-|DecodeCSV"
    "|losses-SoftmaxCross|Cholesky-reads_lower_half|TensorScatterUpdate-rows"
    "|ScaleAndTranslate-fed_scale|linalg-degenerate|XlaReducePrecision"
)
# These lie at a pole or on a cut, or their numbers are too coarse.
SINGULAR = re.compile(
    "complex_numbers-(Angle|Sign|Sqrt)-axes|(Acos|Asin|Atanh)-special|Erfinv-edges|Ndtri-tails"
    "|Pow-negative_base|infinite_scale|LeakyRelu-extreme|Lgamma-large|precision-.*float16"
    "|doubles-|special-.*edges|graded|MatrixSolveLs-degenerate"
    "|affine-round|extremes-(fed_mask|mask-|Log-special|complex_quotient)"
)
# Two near-ties in a window are less than the usual step apart. Doubles near 1e9 are 1e-7 apart.
STEPS = {"pooling-MaxPoolWithArgmax-ties": 1e-8, "speedups-shifted_far": 3e-3}
IN_SINGLE_PRECISION = re.compile("Resize|ScaleAndTranslate")
DECOMPOSED_IN_SINGLE = re.compile("Spectrogram|ProjectiveTransform")
LAYERS = {
    "convolution-atrous_2d", "gathering-GatherV2-batch_then_skip", "scattering-read_window",
    "layer_gradients-DepthwiseConv2dNative-strided", "layer_gradients-MaxPool-same",
    "gathering-GatherV2-of_empty",
}  # fmt: skip
# The limits in docs/gradients.md: the target, the rows, and how they fail.
LIMITS = [
    ("stablehlo", r"control_flow-(loop|no_iterations|nested_loops|loop_in_\w*branch)-v.", "data"),
    ("stablehlo", "xla_ops-XlaWhile", "data"),
    ("stablehlo", "empty-append|linalg-exponential", "may change shape"),
    ("stablehlo", "empty-collect", "refinement failed"),
    ("tflite", "empty-(conv1d|causal|first_step_of_many_layers)", "failed to prepare"),
    ("tflite", "precision-float64_(loop|edges)", "computes in float64"),
]
FOR_THE_ENGINE = re.compile(r"Region$|^tf\.(Stack|TensorArray|TensorList|Optional)|Dataset|Variant")


def ops_of(case):
    return ops_in(protos.new("GraphDef").FromString(case.graph))


def has_floats(arrays):
    return any(x.dtype.kind in "fc" for x in arrays.values())


def off_kinks(feeds):
    """Moved a little, so that no two numbers tie and none is zero or infinite."""
    random = np.random.RandomState(0)
    return {
        name: np.nan_to_num(x, nan=0.3, posinf=0.7, neginf=-0.6)
        + np.asarray(random.uniform(1e-3, 3e-3, x.shape))
        if x.dtype.kind in "fc"
        else x
        for name, x in feeds.items()
    }


ROWS = [
    case
    for family in FAMILIES
    for case in cases_of(family)
    if has_floats(case.feeds) and has_floats(case.expected)
]
DIFFERENTIABLE = [case for case in ROWS if not REFUSED.search(str(case))]
SMOOTH = [
    case
    for case in DIFFERENTIABLE
    if not (BY_CONVENTION.search(str(case)) or SINGULAR.search(str(case)))
]


def test_every_op_from_floats_to_floats_says_what_its_gradient_is():
    stated = {*registry.GRADIENTS, *registry.WITHOUT_GRADIENT}
    stated |= registry.DIFFERENTIABLE_FORMS.roots | registry.DECOMPOSITIONS.roots
    silent = {
        op.name
        for case in sample(ROWS, ops_of)
        if ops_of(case) - {"Const", "Placeholder", *(name[3:] for name in stated)}
        for op in case_module(case).walk()
        if op.name not in stated and not FOR_THE_ENGINE.search(op.name)
        if any(map(is_differentiable, op.operands)) and any(map(is_differentiable, op.results))
    }
    assert silent == set()


@pytest.mark.parametrize("case", sample(SMOOTH, ops_of), ids=str)
def test_derivatives_match_finite_differences(case):
    names, options = " ".join(ops_of(case)), {"order": 2}
    if IN_SINGLE_PRECISION.search(names):
        options = {"step": 1e-3, "tolerance": 2e-2}
    elif DECOMPOSED_IN_SINGLE.search(names) or "Igamma" in names:  # IgammaGradA has no gradient.
        options = {"order": 1}
    elif str(case) in STEPS:
        options["step"] = STEPS[str(case)]
    assert_gradients(case_module(case, int(case.dynamic)), off_kinks(case.feeds), **options)


@pytest.mark.parametrize("case", cases_of("kinks"), ids=str)
def test_conventions_are_tensorflows(case):
    model = case_model(case, outputs=["out0"])
    found = tflower.grad(model, wrt=list(case.feeds)).run(case.feeds)
    expected = dict(zip(found, list(case.expected.values())[1:], strict=True))
    assert_matches(found, expected)


@pytest.mark.parametrize(
    "case", sample([x for x in ROWS if REFUSED.search(str(x))], ops_of), ids=str
)
def test_an_op_without_a_gradient_is_named(case):
    with pytest.raises(tflower.Error, match=r"no-gradient.*node '.*tf\.\w+ has no gradient"):
        differentiate(case_module(case), case.feeds)


def gradient_model(case):
    module, feeds = case_module(case, int(case.dynamic)), off_kinks(case.feeds)
    feeds = {name: np.asarray(x, case.feeds[name].dtype) for name, x in feeds.items()}
    differentiate(module, feeds)
    return (
        DerivedModel(case_model(case)._selection, module.clone({}), []),
        feeds,
        run(module, feeds),
    )


def run_litert(converted, feeds):
    """As the product calls it: a signature runner alone cannot read an empty gradient."""
    return litert_engine.call(Interpreter(model_content=bytes(converted)), "serving_default", feeds)


def converted(model, target):
    try:
        return tflower.convert(model, target, verify=False)
    except tflower.Error as refusal:
        assert all(item.code.startswith("unsupported-") for item in refusal.diagnostics), refusal
        return None


def layer_or_family(case):
    return {str(case) if str(case) in LAYERS else case.family}


@pytest.mark.parametrize("case", sample(SMOOTH, layer_or_family), ids=str)
@pytest.mark.parametrize(("target", "runner"), [("tflite", run_litert), ("stablehlo", run_xla)])
def test_a_gradient_converts_where_its_op_does(case, target, runner):
    model, feeds, expected = gradient_model(case)
    if causes := [
        why for on, rows, why in LIMITS if on == target and re.fullmatch(rows, str(case))
    ]:
        with pytest.raises(Exception, match=causes[0]):
            runner(tflower.convert(model, target, verify=False), feeds)
    elif result := converted(model, target):
        assert_matches(runner(result, feeds), expected, 1e-3)
    elif case.family != "varying_windows":  # A filter's size must be fixed.
        assert str(case) not in LAYERS
        assert not converted(case_model(case, int(case.dynamic)), target)
