"""The machinery of the recorded cases notices what it must."""

import dataclasses
import runpy

import pytest

from tests.support import sampling
from tests.support.case import cases_of, floats, op
from tests.support.fingerprint import fingerprint

TABLE = """
AXIS = 1
def helper(tf, x, keep=True):
    return tf.reduce_sum(x, AXIS, keep)
def make(scale):
    return [lambda tf, x: lambda: helper(tf, x) * scale, lambda tf, x: tf.exp(x)][0]
build = make(2)
"""


def fingerprint_of(text, path):
    path.write_text(text)
    return fingerprint(runpy.run_path(str(path), run_name="tests.table")["build"])


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("reduce_sum", "reduce_max", True),
        ("AXIS = 1", "AXIS = 0", True),
        ("keep=True", "keep=False", True),
        ("make(2)", "make(2.0)", True),
        ("* scale", "/ scale", True),
        ("tf.exp", "tf.sin", False),
        (
            "lambda: helper(tf, x) * scale, ",
            "(\n  lambda: (helper(tf,x)) * scale),  # Why.\n",
            False,
        ),
        ("    return tf.", "    '''Sums.'''\n    return tf.", False),
    ],
)
def test_a_fingerprint_follows_meaning_and_not_layout(tmp_path, old, new, matters):
    changed = fingerprint_of(TABLE.replace(old, new), tmp_path / "b.py")
    assert (changed != fingerprint_of(TABLE, tmp_path / "a.py")) == matters


def test_a_raw_op_counts_with_its_attributes():
    cases = [op("LeakyRelu", "a", floats(2), alpha=alpha) for alpha in (0.1, 0.2)]
    assert len({case.fingerprint for case in (*cases, op("Relu", "a", floats(2)))}) == 3


def test_a_stale_recording_is_refused():
    changed = dataclasses.replace(cases_of("unary")[0], build=lambda tf, x: x)
    with pytest.raises(AssertionError, match="record_cases"):
        _ = changed.expected


def test_each_sample_has_every_feature(monkeypatch):
    samples = []
    for seed in ("a", "b", "a", "all"):
        monkeypatch.setattr(sampling, "seed", lambda seed=seed: seed)
        samples.append(sampling.sample(range(100), lambda n: {n % 5}))
        assert {n % 5 for n in samples[-1]} == set(range(5))
    assert samples[0] == samples[2] != samples[1]
    assert [len(x) for x in samples] == [5, 5, 5, 100]
