"""Runs each pass of a conversion again, from the dump before it."""

import itertools
import shlex

import tflower
from tflower.ir.text.dumps import HEADER


def replays(folder):
    """Each pass's dump, and the text that `opt` gives for it."""
    dumps = sorted(folder.glob("*.mlir"), key=lambda path: int(path.name.partition("-")[0]))
    for before, after in itertools.pairwise(dumps):
        [flag] = shlex.split(after.read_text().partition("\n")[0].removeprefix(f"{HEADER}:"))
        if flag.startswith("-"):
            name, _, options = flag[1:].partition("=")
            yield after, tflower.opt(before.read_text(), f"{name}{{{options}}}").text
