"""Regenerates devices/data/probed/: which ops work on each runtime.

It runs every op that tflower writes, in each type and rank, on the runtimes that it is given, and
compares the results with those of LiteRT's plain kernels. A runtime is micro, gpu, vela, or the
python of an environment that has a release of tflite-runtime.

python -m scripts.probe_runtimes RUNTIME... [--only OP...] [--verbose]
"""

import argparse
import collections
import functools
import importlib.metadata
import json
import tempfile
from pathlib import Path

import numpy as np

from scripts.probing.bench import HYBRID, Bench
from scripts.probing.cases import CASES
from tflower.backends.tflite import writer
from tflower.backends.tflite.builtins import BUILTINS, quantization_of
from tflower.backends.tflite.fuse.layers import LAYERS
from tflower.devices.profiles import evidence
from tflower.devices.profiles.evidence import AND, FAILED, RANKS, UNTRIED, WORKED, Evidence
from tflower.devices.profiles.forms import AXES, BATCH, form_of
from tflower.devices.profiles.versions import is_in_release
from tflower.dialects.tf_saved_model import named_outputs
from tflower.frontends.tflite.raising.rules import MALFORMED
from tflower.ir.core import Unknown
from tflower.ir.diagnostics import Error
from tflower.ir.types import none
from tflower.runtimes.gpu.runtime import Gpu
from tflower.runtimes.litert.process import Process
from tflower.runtimes.litert.runtime import PlainLiteRT
from tflower.runtimes.micro.runtime import Micro
from tflower.runtimes.releases.runtime import Release, engines_in
from tflower.runtimes.runtime import Failure
from tflower.runtimes.vela.runtime import Vela

TYPES = ["f32", "i1", "q8", "i32", HYBRID, "q16", "qu8", "i64", "i16", "i8", "ui8"]
NAMED = {
    "micro": (Micro, "tflite-micro"),
    "gpu": (Gpu, "ai-edge-litert"),
    "vela": (Vela, "ethos-u-vela"),
}
_TOLERANCE = 2e-4
_HYBRID_ERROR = 0.3
_SECONDS = 60
_USUAL_RANKS = (4, 2, 3)
_PATIENCE = 5
_KINDS = ("to", "dtype", "per_channel", "bias", "stored", "margin")
"""A case with another value for one of these keywords is plain in its own way."""


class Child:
    """Runs one module after another, in a new process whenever the last has crashed."""

    def __init__(self, kind, engine):
        self._kind, self._engine, self._process = kind, engine, None

    def run(self, module, feed, file=None):
        if self._process is None or self._process.has_ended:
            self.close()
            self._process = Process(self._engine)
        runtime = self._kind(module, file, self._process)
        if getattr(runtime, "only_compiles", False):
            runtime.compile()
            return None
        return runtime.run([("main", feed)], _SECONDS)[0]

    def close(self):
        if self._process:
            self._process.close()


class Probes:
    """The modules for one builtin, each made once for all runtimes."""

    def __init__(self, name, litert, folder):
        self._name, self._litert, self._folder, self._made = name, litert, folder, {}

    def get(self, *key):
        if key not in self._made:
            try:
                self._made[key] = self._make(*key)
            except (Unknown, Error, Failure, *MALFORMED):
                self._made[key] = None  # tflower does not write this, or LiteRT rejects it.
        return self._made[key]

    def _make(self, case, type_name, rank, batch):
        build, keywords = CASES[self._name][case]
        bench = Bench(self._name, type_name, rank, batch)
        module, op, feed = bench.finish(build(bench, **keywords), self._litert.run)
        file = self._folder / f"{len(self._made)}.tflite"
        with file.open("wb") as stream:
            writer.write(module, stream)
        if not feed:
            raise ValueError
        return module, op, feed, file, self._litert.run(module, feed, file)


def difference(module, op, found, expected):
    for name, x in named_outputs(module.body.first).items():
        got, want = np.asarray(found[name]), expected[name]
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            return f"gives {got.dtype} {got.shape}, not {want.dtype} {want.shape}"
        if scheme := quantization_of(x):
            allowed = 0.01 * 2**scheme.bits
        else:
            allowed = _TOLERANCE * np.abs(want).max() if want.dtype.kind == "f" else 0
            allowed += _HYBRID_ERROR * bool(op.name in LAYERS and quantization_of(op.operands[1]))
        if not (gap := np.abs(got.astype(float) - want).max(initial=0)) <= allowed:
            return f"is off by {gap:.3g}"
    return None


class Prober:
    def __init__(self, name, is_verbose):
        self._is_verbose, self._release = is_verbose, None
        if name in NAMED:
            kind, package = NAMED[name]
            self.child = Child(kind, kind.engine)
            self._version = f"{package} {importlib.metadata.version(package)}"
        else:
            engine = engines_in(name)[0]
            self.child = Child(functools.partial(Release, python=name), engine)
            self._version = engine.name
            self._release = name = ".".join(engine.name.split()[1].split(".")[:2])
        self._is_open = bool(self._release) or name == "vela"
        self._name, self._path = name, evidence.FOLDER / f"{name}.json"
        self._ops = json.loads(self._path.read_text())["ops"] if self._path.exists() else {}

    def probe(self, name, probes):
        """The first type gets every case. Others get the plain ones, and those that it failed."""
        self._verdicts, failed = {}, set()
        for type_name in filter(functools.partial(self._is_of_interest, name), TYPES):
            is_first, worked = not self._verdicts, set()
            for rank in (*_USUAL_RANKS, 1, 0, 5, *[6] * (name == "reshape")):
                if rank in _USUAL_RANKS or worked != {False}:
                    is_thorough = is_first or (type_name == "q8" and rank > 3)
                    is_thorough &= self._name != "vela" and (is_first or self._name != "gpu")
                    is_thorough |= (self._name, type_name) == ("gpu", "i32") and rank in (4, 2)
                    worked |= self._probe_rank(name, probes, type_name, rank, is_thorough, failed)
        rows = self._ops[BUILTINS[f"tfl.{name}"].code] = _rows(self._verdicts, self._is_open)
        return rows

    def _is_of_interest(self, name, type_name):
        if self._name == "vela":
            return type_name in ("q8", "q16", "i32", "i8")
        return type_name != HYBRID or f"tfl.{name}" in LAYERS

    def _probe_rank(self, name, probes, type_name, rank, is_thorough, failed):
        """Returns whether each kind of case worked at all. One is given up after some failures."""
        tried, worked = collections.Counter(), set()
        for case, (build, keywords) in enumerate(CASES[name]):
            kind = (build, *(str(keywords.get(key)) for key in _KINDS))
            is_doubtful = (case, rank) in failed or (case, type_name) in failed
            if kind in worked and not (is_thorough or is_doubtful):
                continue
            if kind not in worked and tried[kind] >= _PATIENCE:
                continue
            for batch in (2, 1):
                probe = probes.get(case, type_name, rank, batch)
                form, fault = self._try(*probe) if probe else (None, None)
                if form is None:
                    break
                # What other types fail too says little about this one.
                tried[kind] += (1 if is_thorough or is_doubtful else _PATIENCE) * (batch == 2)
                worked |= set() if fault else {kind}
                failed |= {(case, rank), (case, type_name)} if fault and is_thorough else set()
                if BATCH not in form.traits or not (
                    fault or (is_thorough and self._minds_batch(probe[1]))
                ):
                    break
        return {kind in worked for kind in tried}

    def _minds_batch(self, op):
        """Elsewhere, what works on a batch is taken to work on one item."""
        is_plain = BUILTINS[op.name].element_wise and len(set(op.operands)) == len(op.operands)
        is_plain &= any(x.shape == op.results[0].shape for x in op.operands if x.type is not none)
        return self._name == "gpu" and not is_plain

    def _try(self, module, op, feed, file, expected):
        if self._release and not is_in_release(op, self._release):
            return None, None
        form = form_of(op, BUILTINS[op.name])
        if self._name == "vela" and "i1" in form.types.split():
            return None, None  # It fails on a model's bool inputs and outputs, whatever the op.
        try:
            found = self.child.run(module, feed, file)
            fault = found and difference(module, op, found, expected)
        except Failure as failure:
            fault = str(failure)
        if fault and self._is_verbose:
            print(self._name, *form[:3], sorted(form.traits), fault[-160:], sep=" | ")
        self._verdicts[form] = self._verdicts.get(form, True) and not fault
        return form, fault

    def save(self):
        ops = sorted(item for item in self._ops.items() if item[1] or not self._is_open)
        lines = (f"{json.dumps(code)}: {json.dumps(rows)}" for code, rows in ops)
        head = f'{{"runtime": {json.dumps(self._version)}, "ops": {{\n'
        self._path.write_text(head + ",\n".join(lines) + "\n}}\n")


def _blamed(form, working):
    """The axes and the batch are no part of a failure, unless it was seen to go without them."""
    traits, alike = form.traits, [x.traits for x in working if x[:3] == form[:3]]
    for trait in (BATCH, *AXES):
        traits = traits if any(x >= traits - {trait} for x in alike) else traits - {trait}
    return traits


def _rows(verdicts, only_failures):
    """From the fewest traits up, it keeps only the verdicts that those before do not imply."""
    rows, ranks = {}, {(form.types, form.rank) for form, worked in verdicts.items() if worked}

    def mark(form, key, worked):
        marks = list(rows[form.types].get(key, "").ljust(form.rank + 1, UNTRIED))
        marks[form.rank] = WORKED if worked else FAILED
        rows[form.types][key] = "".join(marks)

    for form in verdicts:
        rows.setdefault(form.types, {})
        mark(form, RANKS, (form.types, form.rank) in ranks)
    working = [form for form, worked in verdicts.items() if worked]
    for form in sorted(verdicts, key=lambda x: (len(x.traits), sorted(x.traits))) * 2:
        if verdicts[form] == bool(Evidence({form.code: rows}).failure(form, "")):
            traits = form.traits if verdicts[form] else _blamed(form, working)
            mark(form, AND.join(sorted(traits)), verdicts[form])
    needed = FAILED if only_failures else WORKED
    return {types: own for types, own in sorted(rows.items()) if needed in "".join(own.values())}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtimes", nargs="+")
    parser.add_argument("--only", nargs="+", default=sorted(CASES), choices=sorted(CASES))
    parser.add_argument("--verbose", action="store_true", help="print why each probe failed")
    options = parser.parse_args()
    probers = [Prober(name, options.verbose) for name in options.runtimes]
    litert = Child(PlainLiteRT, PlainLiteRT.engine)
    for name in options.only:
        with tempfile.TemporaryDirectory() as folder:
            probes = Probes(name, litert, Path(folder))
            for prober in probers:
                prober.probe(name, probes)
                prober.save()
        print("probed", name, flush=True)


if __name__ == "__main__":
    main()
