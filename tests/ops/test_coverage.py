from tests import ROOT
from tests.support import coverage
from tests.support.text import recorded_images
from tflower.ops.random.stateful import RANDOM_OPS


def test_the_list_of_ops_is_current():
    page = ROOT / "docs/ops.md"
    assert page.read_text() == coverage.ops_page(), "run: python scripts/list_ops.py"


def test_every_op_is_in_a_graph_that_tensorflow_ran(models):
    """Random ops have no one result to record, so test_random.py checks their distributions."""
    recorded = coverage.ops_of_cases() | coverage.ops_of_saved_models(models)
    recorded |= {name.removeprefix("Stateless") for name in recorded}
    recorded |= coverage.unrecordable()
    recorded |= {call[0] for image in recorded_images().values() for call in image["calls"]}
    assert coverage.interpreted() - recorded - {name[3:] for name in RANDOM_OPS} == set()
