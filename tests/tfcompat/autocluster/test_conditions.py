"""The conditions under which nodes run, against truth tables."""

import itertools
import random

import pytest

from tflower.tfcompat.autocluster.conditions import ALWAYS, NEVER, Choice, Either, all_of, any_of

PORTS = {"a": 2, "b": 2, "c": 3}
RUNS = [dict(zip(PORTS, x, strict=True)) for x in itertools.product(*map(range, PORTS.values()))]


def takes(selector, port):
    return frozenset([Choice(selector, port, PORTS[selector], "")])


def holds(condition, run):
    return all(
        any(holds(case, run) for case in x.cases)
        if isinstance(x, Either)
        else run[x.selector] == x.port
        for x in condition
    )


@pytest.mark.parametrize("seed", range(10))
def test_simplifying_keeps_the_meaning(seed):
    rng = random.Random(seed)
    pool = [ALWAYS, NEVER, *(takes(x, port) for x in PORTS for port in range(PORTS[x]))]
    for _ in range(60):
        parts = rng.sample(pool, rng.randint(2, 3))
        combine, meaning = rng.choice([(all_of, all), (any_of, any)])
        pool.append(found := combine(parts))
        assert all(holds(found, run) == meaning(holds(x, run) for x in parts) for run in RUNS)


def test_only_all_the_outputs_of_a_switch_rejoin():
    branches = [all_of([takes("a", 1), takes("c", port)]) for port in range(3)]
    assert any_of(branches) == takes("a", 1) != any_of(branches[:2])
    assert all_of(branches[:2]) == NEVER
