"""Fuzzes one of our parsers, guided by coverage. Needs the package atheris.

python -m scripts.fuzz KIND [-max_total_time=60] [libFuzzer's other flags]

Each place that crashes is printed once, and its file is kept in build/fuzz/KIND/, as is the corpus,
from which the next run goes on. A file's first byte is the number of its sample.
"""

import random
import resource
import sys
import tarfile
import tempfile
import traceback
from pathlib import Path

import atheris

PARSERS = ["dialects", "formats", "frontends", "ir.text"]
ROOT = Path(__file__).resolve().parent.parent
MOST_BYTES = 2 << 30
LIMITS = [
    "-timeout=20",
    "-rss_limit_mb=0",
    "-max_len=1000000",
    "-len_control=0",
    "-mutate_depth=2",
]


def instrument_parsers():
    """By hand, since atheris's own filter knows only whole top-level packages."""
    from tflower.conversion.targets import tflite  # noqa: F401
    from tflower.frontends.tflite import reader  # noqa: F401
    from tflower.ir.text import parser  # noqa: F401

    prefixes = tuple(f"tflower.{name}" for name in PARSERS)
    for name, module in list(sys.modules.items()):
        own = [x for x in vars(module).values() if getattr(x, "__module__", None) == name]
        for item in own if name.startswith(prefixes) else ():
            for function in vars(item).values() if isinstance(item, type) else [item]:
                if type(function) is type(instrument_parsers):
                    atheris.instrument_func(function)


def main(kind, *flags):
    from tests.support.fuzzing import SAMPLES, crashed

    samples, work, seen = SAMPLES[kind], ROOT / "build/fuzz" / kind, set()
    (corpus := work / "corpus").mkdir(parents=True, exist_ok=True)
    for packed in (ROOT / "tests/fixtures").glob("*.tar.xz"):
        with tarfile.open(packed) as archive:
            archive.extractall(models := work / "models", filter="data")
    for number, sample in enumerate(samples):
        (corpus / f"sample{number}").write_bytes(bytes([number]) + sample.read(models))

    def mutate(data, most, seed):
        """In the file's own terms while it has them, since most changes to bytes end the parse."""
        try:
            return (data[:1] + samples[data[0]].change(random.Random(seed), data[1:]))[:most]
        except Exception:
            return data[:1] + atheris.Mutate(data[1:], most - 1)

    def attempt(data):
        with tempfile.TemporaryDirectory() as folder:
            failure = data and samples[data[0]].failure_with(data[1:], models, folder)
        if failure and crashed(failure):
            frames = traceback.extract_tb(getattr(failure.__cause__, "__traceback__", None))
            where = " < ".join(f"{Path(x.filename).name}:{x.lineno}" for x in frames[:-4:-1])
            if where not in seen:
                seen.add(where)
                (file := work / f"finding-{len(seen)}").write_bytes(data)
                print("FINDING", file, failure.diagnostics[0].message[:120], where, flush=True)

    instrument_parsers()
    # A huge allocation is then a finding like any other, and the run goes on.
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    arguments = [sys.argv[0], *LIMITS, f"-artifact_prefix={work}/", *flags, str(corpus)]
    atheris.Setup(arguments, attempt, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
