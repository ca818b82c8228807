"""Every rewrite keeps the results of every op that the runtimes are probed with."""

import numpy as np
import pytest

from scripts.probe_runtimes import Child, Probes, difference
from scripts.probing.cases import CASES
from tests.support.sampling import sample, seed
from tflower.backends.tflite.pipeline import lower_constants
from tflower.devices.profiles.fitting import Fitter, merge_reshapes
from tflower.devices.rewrites import REWRITES
from tflower.runtimes.litert.runtime import PlainLiteRT

TYPES = ("f32", "i32", "q8", "i1", "i8")
FOR_PARTITION = {"conv-with-bias", "mean-then-rescale", "pool-to-mean"}
"""No probe suits these, and test_partition.py has them."""
SHAPES = ((4, 2), (3, 1), (2, 2), (5, 2), (1, 1))


@pytest.fixture(scope="module")
def litert():
    child = Child(PlainLiteRT, PlainLiteRT.engine)
    yield child
    child.close()


@pytest.fixture(scope="module")
def fitter():
    return Fitter([], is_exact=False, looks_up=False)


def _probes(name, litert, folder):
    """In a sampled run, only so many of each builtin as it takes to apply the rewrite."""
    roots = sorted(x for root in REWRITES[name].roots if (x := root[4:]) in CASES)
    random = np.random.default_rng(list(seed().encode()))
    for root in sample(roots, lambda root: {root if len(roots) < 9 else len(root) % 4}):
        keys = [(i, x, *y) for i in range(len(CASES[root])) for x in TYPES for y in SHAPES]
        probes = Probes(root, litert, folder)
        yield (probes.get(*keys[index]) for index in random.permutation(len(keys)))


@pytest.mark.parametrize(
    "name", sample(sorted(REWRITES.keys() - FOR_PARTITION), lambda name: {len(name)})
)
def test_a_rewrite_keeps_the_results(name, litert, fitter, tmp_path):
    rule, total = REWRITES[name].guarded(is_exact=False), 0
    for probes in _probes(name, litert, tmp_path):
        count = 0
        for module, op, feed, _, expected in filter(None, probes):
            original = op.clone({})
            if fitter.apply(op, rule):
                merge_reshapes(fitter.reshapes)
                lower_constants(module)
                found = litert.run(module, feed)
                assert not difference(module, original, found, expected), (original, feed)
                count += 1
            if count >= (8 if seed() == "all" else 1):
                break
        total += count
    assert total, "no case has an op that it applies to"
