"""Small graphs whose results TensorFlow has recorded. The tables of them are in `tests/cases/`.

TensorFlow builds and runs each graph once, in `scripts/record_cases.py`. The tests only read the
GraphDef and the results that it saved.
"""

import functools
import importlib
import io
import lzma
import zlib
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from tests import TESTS
from tests.support.fingerprint import fingerprint

CASES_FOLDER = TESTS / "cases"
FAMILIES = sorted(path.stem for path in CASES_FOLDER.glob("*.py"))


@dataclass
class Case:
    name: str
    build: Callable
    """From the tensorflow module and one placeholder for each input, to a tensor or several."""
    inputs: Sequence[np.ndarray]
    _: KW_ONLY
    builtins: str | None = None
    """Exactly the TFLite ops that it must become, in any order: "CONV_2D ADD ADD"."""
    converts: bool = True
    """False if conversion must refuse it, though the interpreter runs it."""
    allow_float32: bool = False
    """It converts only with this flag, or is to be judged with it."""
    dynamic: bool = False
    """It must also convert with every size unknown. Others may refuse that, but not be wrong."""
    tolerance: float = 2e-5
    shapes: Sequence[Sequence[int | None]] | None = None
    """The placeholders' shapes, where they are not simply those of the inputs."""
    family: str = ""

    def __str__(self):
        return f"{self.family}-{self.name}"

    @property
    def feeds(self):
        return {f"in{index}": np.asarray(value) for index, value in enumerate(self.inputs)}

    @functools.cached_property
    def fingerprint(self):
        """Shows when a case's graph or inputs have changed since it was recorded."""
        return fingerprint([self.build, self.feeds, self.shapes])

    @property
    def graph(self):
        return self._recorded("graph").tobytes()

    @property
    def expected(self):
        count = int(self._recorded("about")[1])
        return {f"out{index}": self._recorded(f"out{index}") for index in range(count)}

    def _recorded(self, part):
        recording = _recording(self.family)
        is_current = (
            f"{self.name}/about" in recording
            and recording[f"{self.name}/about"][0] == self.fingerprint
        )
        assert is_current, f"run: python scripts/record_cases.py {self.family}"
        return recording[f"{self.name}/{part}"]


@dataclass
class const:
    """Marks an array given to `op` as a constant of the graph, not an input."""

    value: np.ndarray


def op(op_type, name, *arguments, **keywords):
    """A case of one raw op. NumPy arrays and scalars are fed; anything else is a constant.

    Keywords are the op's attributes, or fields of `Case`.
    """
    fields = {
        key: keywords.pop(key)
        for key in ("allow_float32", "builtins", "converts", "dynamic", "tolerance", "shapes")
        if key in keywords
    }

    def is_fed(value):
        return isinstance(value, np.ndarray | np.generic)

    def build(tf, *placeholders):
        from tensorflow.python.framework import op_def_registry

        remaining = iter(placeholders)

        def resolve(value):
            if isinstance(value, list):
                return [resolve(item) for item in value]
            return (
                next(remaining)
                if is_fed(value)
                else value.value
                if isinstance(value, const)
                else value
            )

        names = [arg.name for arg in op_def_registry.get(op_type).input_arg]
        operands = dict(zip(names, map(resolve, arguments), strict=True))
        return getattr(tf.raw_ops, op_type)(**operands, **keywords)

    items = [
        item for value in arguments for item in (value if isinstance(value, list) else [value])
    ]
    return Case(f"{op_type}-{name}", build, list(filter(is_fed, items)), **fields)


def _random(*key):
    """RandomState, because its streams never change between NumPy's versions."""
    return np.random.RandomState(zlib.crc32(repr(key).encode()))


def floats(*shape, low=-2.0, high=2.0, seed=0, dtype=np.float32):
    """The same arguments give the same numbers: vary `seed` for two different tensors."""
    return np.asarray(_random(shape, seed).uniform(low, high, shape), dtype)


def ints(*shape, low=-9, high=10, seed=0, dtype=np.int32):
    return np.asarray(_random(shape, seed).randint(low, high, shape, np.int64), dtype)


def bools(*shape, seed=0):
    return np.asarray(floats(*shape, seed=seed) > 0)


def strings(items):
    return np.array(items, "S").astype(object)


def cases_of(family):
    cases = importlib.import_module(f"tests.cases.{family}").CASES
    assert len({case.name for case in cases}) == len(cases), f"{family} repeats a name"
    for case in cases:
        case.family = family
    return cases


def recording_path(family):
    return CASES_FOLDER / "recorded" / f"{family}.npz.xz"


@functools.cache
def _recording(family):
    path = recording_path(family)
    return dict(np.load(io.BytesIO(lzma.decompress(path.read_bytes())))) if path.exists() else {}
