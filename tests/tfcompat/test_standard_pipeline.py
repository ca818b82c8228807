"""The standard pipeline keeps TensorFlow's recorded results, and its types admit them."""

import pytest

import tflower
from tests.support.case import FAMILIES, cases_of
from tests.support.running import assert_matches
from tflower.dialects.tf_saved_model import named_outputs
from tflower.ir.symbols import entry_functions
from tflower.ir.verifier import verify
from tflower.runtimes.numpy.session import Session
from tflower.tfcompat.bridge.standard_pipeline import standard_pipeline

EVERY = 40
CASES = [
    case
    for family in FAMILIES
    for case in cases_of(family)[:: 1 if family == "control_flow" else EVERY]
]


@pytest.mark.parametrize("unknown_axes", [0, 1])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_results_and_types(case, unknown_axes, tmp_path):
    (path := tmp_path / "graph.pb").write_bytes(case.graph)
    shapes = case.shapes or [value.shape for value in case.feeds.values()]
    shapes = [[None, *s[1:]] if unknown_axes and len(s) else s for s in shapes]
    inputs = dict(zip(case.feeds, shapes, strict=True))
    module = tflower.load(
        path, inputs=inputs, outputs=list(case.expected)
    )._selection.import_module(islands=True)
    module.attrs["tf.versions"] = {"producer": 1000}
    standard_pipeline(module, enable_inliner=True)
    verify(module)
    for name, value in named_outputs(entry_functions(module)[0]).items():
        assert value.tensor_type.admits(case.expected[name].shape)
    found = Session(module).run("serving_default", case.feeds)
    assert_matches(found, case.expected, case.tolerance)
