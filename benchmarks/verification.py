"""Measures how many faults default verification catches. docs/verification.md gives the method.

python -m benchmarks.verification --seed 1 --mutants 300
"""

import argparse
import ast
import gc
import itertools
import json
import linecache
import random
import resource
import signal
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import tflower
from benchmarks.mutants import functions_in, mutants_of
from tests.support.case import FAMILIES, Case, cases_of
from tests.support.kept_litert import litert_kept
from tests.support.running import assert_matches
from tflower.dialects.tf_saved_model import DEFAULT_SIGNATURE
from tflower.runtimes.litert import process
from tflower.runtimes.runtime import Failure

SOURCE = Path(tflower.__file__).parent
RULE_FOLDERS = [f"backends/tflite/{x}" for x in ("lower", "fuse", "fallbacks", "speedups")]
"""Every function here is mutated."""
MIXED_FOLDERS = ["backends/tflite", "ops", "passes"]
"""Here only those that take a builder are, which leaves the interpreter alone."""
AREAS = ["backends/tflite/lower", "backends/tflite/fuse", "backends/tflite", "."]
LEAST_CHANGE = 1e-3
MOST_MODELS, MOST_FAILURES = 5, 2
MOST_SECONDS, MOST_BYTES = 3, 8 << 30


class Model(NamedTuple):
    case: Case
    is_dynamic: bool

    def __str__(self):
        return f"{self.case}{' with unknown sizes' * self.is_dynamic}"

    def converted(self, verify=False):
        case = self.case
        shapes = case.shapes or [x.shape for x in case.feeds.values()]
        shapes = [[None] * len(shape) if self.is_dynamic else shape for shape in shapes]
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "graph.pb")).write_bytes(case.graph)
            inputs = dict(zip(case.feeds, shapes, strict=True))
            model = tflower.load(path, inputs=inputs, outputs=list(case.expected))
            return tflower.convert(model, verify=verify, allow_float32=case.allow_float32)

    def is_wrong(self, converted):
        """By TensorFlow's recorded results. Raises Failure if LiteRT cannot run the file."""
        with tempfile.TemporaryDirectory() as folder:
            converted.save(path := Path(folder, "model.tflite"))
            for child in map(process.Process, (process.XNNPACK, process.PLAIN)):
                with child.holding(path):
                    found = child.call(path, DEFAULT_SIGNATURE, self.case.feeds)
                try:
                    assert_matches(
                        found, self.case.expected, max(self.case.tolerance, LEAST_CHANGE)
                    )
                except AssertionError:
                    return True
        return False

    def verdict(self):
        try:
            return self.converted(verify=True).report["verification"]["status"]
        except tflower.VerificationError:
            return "differs"


def all_models(families=FAMILIES):
    cases = [case for x in families for case in cases_of(x) if case.converts and case.inputs]
    return {str(x): x for case in cases for x in (Model(case, False), Model(case, True))}


def all_mutants():
    for path in sorted(x for folder in MIXED_FOLDERS for x in (SOURCE / folder).rglob("*.py")):
        has_only_rules = any(path.is_relative_to(SOURCE / folder) for folder in RULE_FOLDERS)
        for function in functions_in(path):
            arguments = (x.annotation for x in function.args.args if x.annotation)
            if has_only_rules or any(ast.unparse(x).endswith("Builder") for x in arguments):
                yield from mutants_of(path, function)


def drawn(mutants, choices):
    """From each area in turn, since the decompositions of rare ops would outnumber all else."""
    areas = defaultdict(list)
    for mutant in choices.sample(mutants, len(mutants)):
        areas[next(x for x in AREAS if mutant.path.is_relative_to(SOURCE / x))].append(mutant)
    return (x for turn in itertools.zip_longest(*areas.values()) for x in turn if x)


def _place(path, line):
    """By its text, so that a saved map outlives changes elsewhere in the file."""
    return f"{Path(path).relative_to(SOURCE)}: {linecache.getline(str(path), line).strip()}"


def map_users(models, mutants):
    """For each line that has a mutant, the names of the models whose conversion runs it."""
    files, users, lines = {str(x.path) for x in mutants}, defaultdict(set), set()
    places = {(str(x.path), x.node.lineno): _place(x.path, x.node.lineno) for x in mutants}

    def trace(frame, event, argument):
        if (file := frame.f_code.co_filename) not in files:
            return None
        lines.add((file, frame.f_lineno))
        return trace

    for name, model in models.items():
        lines.clear()
        sys.settrace(trace)
        try:
            with suppress(tflower.Error):
                model.converted()
                for line in places.keys() & lines:
                    users[places[line]].add(name)
        finally:
            sys.settrace(None)
    return {place: sorted(names) for place, names in users.items()}


class _Endless(BaseException):
    """No handler of the compiler's takes it for a pass's failure."""


@contextmanager
def _time_limit():
    def stop(*_):
        raise _Endless

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


class Bench:
    """Use it inside `litert_kept`."""

    def __init__(self, models):
        self._models = models

    def outcome(self, mutant, names):
        """With the one model that it is judged on: the first whose result it changes."""
        outcome, failures = "changes no result", 0
        for name in names[:MOST_MODELS]:
            model = self._models[name]
            try:
                with mutant.applied(), _time_limit():
                    converted = model.converted()
                if model.is_wrong(converted):
                    return self._judged(mutant, model), name
            except (tflower.Error, Failure, MemoryError, _Endless):
                outcome, failures = "fails outright", failures + 1
                if failures == MOST_FAILURES:
                    break
        return outcome, ""

    def _judged(self, mutant, model):
        if model.is_wrong(model.converted()) or model.verdict() == "differs":
            return "fails without the fault"
        with mutant.applied():
            return {"differs": "caught", "verified": "missed", "skipped": "not verified"}[
                model.verdict()
            ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--mutants", type=int, default=300, help="how many must change a result")
    parser.add_argument("--map", type=Path, help="keeps the map from lines to models between runs")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    models, mutants = all_models(), list(all_mutants())
    if arguments.map and arguments.map.exists():
        users = json.loads(arguments.map.read_text())
    else:
        users = map_users(models, mutants)
        if arguments.map:
            arguments.map.write_text(json.dumps(users))
    mutants = [x for x in mutants if _place(x.path, x.node.lineno) in users]
    print(f"{len(mutants)} possible mutants are in lines that {len(models)} models use", flush=True)
    choices, counts, bench = random.Random(arguments.seed), Counter(), Bench(models)
    gc.set_threshold(100_000)  # Or it scans all the syntax trees after every few conversions.
    with litert_kept():
        for mutant in drawn(mutants, choices):
            names = [x for x in users[_place(mutant.path, mutant.node.lineno)] if x in models]
            outcome, name = bench.outcome(mutant, choices.sample(names, len(names)))
            counts[outcome] += 1
            if name:
                print(f"{outcome}: [{mutant.kind}] {mutant}  on {name}", flush=True)
            total = counts["caught"] + counts["missed"] + counts["not verified"]
            if total == arguments.mutants:
                break
    print(", ".join(f"{outcome}: {count}" for outcome, count in counts.most_common()))
    print(f"caught {counts['caught']} of {total} mutants that change a result")


if __name__ == "__main__":
    main()
