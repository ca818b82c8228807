"""Damaged copies of good files, through every parser that we wrote. None may crash or hang.

scripts/fuzz.py searches further.
"""

import random

import pytest

from tests.support.fuzzing import SAMPLES, crashed


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("kind", SAMPLES)
def test_damage_gives_a_message_or_does_no_harm(models, tmp_path, kind, seed):
    rng = random.Random(seed)
    sample = rng.choice(SAMPLES[kind])
    failure = sample.failure_with(sample.change(rng, sample.read(models)), models, tmp_path)
    assert not crashed(failure), failure
