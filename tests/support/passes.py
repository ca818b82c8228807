"""Testing a pass as text, and by running a module before and after it."""

import re

import numpy as np

import tflower
from tflower.ir.text.parser import parse
from tflower.runtimes.numpy.session import Session


def opt(text, *passes):
    """The module after the passes, each as in a pipeline: "cse", or "inline{option=1}"."""
    return tflower.opt(text, *passes).text


def assert_becomes(before, passes, after):
    """`after` may name its values and lay out its lines in any way."""
    assert opt(before, passes) == opt(after)


def assert_unchanged(text, passes):
    assert_becomes(text, passes, text)


def assert_in_order(text, *fragments):
    """Each fragment follows the last. In one, `...` stands for anything on the same line."""
    position = 0
    for fragment in fragments:
        pattern = re.compile(".*?".join(map(re.escape, fragment.split("..."))))
        found = pattern.search(text, position)
        assert found, f"{fragment!r} is not in:\n{text[position:]}"
        position = found.end()


def errors(text, *passes):
    """The messages with which the parser, the verifier or a pass refuses the text."""
    try:
        tflower.opt(text, *passes)
    except tflower.Error as failure:
        assert all(item.code != "internal-error" for item in failure.diagnostics), failure
        return [item.message for item in failure.diagnostics]
    raise AssertionError("nothing failed")


def run(text, *arguments, function="main"):
    """The results of a public function on the interpreter."""
    feeds = {f"input_{index}": np.asarray(value) for index, value in enumerate(arguments)}
    return list(Session(parse(text)).run(function, feeds).values())


def assert_same_results(text, passes, *arguments):
    expected, found = run(text, *arguments), run(opt(text, passes), *arguments)
    assert expected
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-6, strict=True)
