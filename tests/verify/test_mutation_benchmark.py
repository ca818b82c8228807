"""The machinery of benchmarks/verification.py."""

import pytest

from benchmarks.mutants import functions_in, mutants_of
from benchmarks.verification import SOURCE, Bench, all_models, map_users
from tests.support.kept_litert import litert_kept
from tflower.verify.verdict import Verdict
from tflower.verify.verifier import Verifier

POOLING = SOURCE / "backends/tflite/lower/pooling.py"
MUTANTS = [x for function in functions_in(POOLING) for x in mutants_of(POOLING, function)]


@pytest.fixture(scope="module")
def models():
    pools = {k: x for k, x in all_models(["pooling"]).items() if k.startswith("pooling-MaxPool-")}
    other = next(iter(all_models(["unary"]).items()))
    with litert_kept():
        yield dict([next(iter(pools.items())), other])


def outcome(models, change):
    mutant = next(x for x in MUTANTS if change in str(x).partition("->")[2])
    return Bench(models).outcome(mutant, list(models))[0]


def test_the_map_has_only_the_models_that_run_a_line(models):
    users = map_users(models, MUTANTS)
    assert users and all(names == [next(iter(models))] for names in users.values())


def test_a_mutant_is_caught_and_then_undone(models):
    assert outcome(models, "!=") == "caught"
    assert all(model.verdict() == "verified" for model in models.values())


def test_a_blind_verifier_misses_it(models, monkeypatch):
    monkeypatch.setattr(Verifier, "verify", lambda *_: Verdict("verified"))
    assert outcome(models, "!=") == "missed"


def test_other_mutants_do_not_count(models):
    assert outcome(models, "or True") == "changes no result"
    assert outcome(models, "tf.tfl(*op.operands, name") == "fails outright"
