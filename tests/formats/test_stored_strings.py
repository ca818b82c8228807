"""Zero bytes at the ends of strings, on their way into and out of .npz files."""

import numpy as np
import pytest

from tests.support.graphs import GraphBuilder

STRING = 7


@pytest.fixture
def echo(cli, tmp_path):
    """Runs `x + suffixes` on an array, and gives the outcome."""

    def run(x, suffixes=(b"",)):
        graph, sizes = GraphBuilder(), [{"size": len(suffixes)}] * (len(suffixes) > 1)
        tensor = {"dtype": STRING, "string_val": suffixes, "tensor_shape": {"dim": sizes}}
        ends = graph.node("ends", "Const", T=None, dtype=STRING, value={"tensor": tensor})
        graph.node("y", "Add", graph.input("x", x.shape, STRING), ends, T=STRING)
        np.savez(tmp_path / "in.npz", x=x)
        return cli("run", graph.save(tmp_path / "g.pb"), "--feed", "in.npz", "--save", "out.npz")

    return run


@pytest.mark.parametrize(
    ("x", "suffix", "dtype", "expected"),
    [
        (np.array([b"a", b"b\0c"]), b"", "S3", [b"a", b"b\0c"]),
        (np.array([b"a", b"bc"], "S9"), b"", "S2", [b"a", b"bc"]),
        (np.array([b"a", b"b"]), b"\0\0", "V3", [b"a\0\0", b"b\0\0"]),
        (np.array(b""), b"\0", "V1", b"\0"),
        (np.array([b"a\0", b"bc"]).view("V2"), b"!", "S3", [b"a\0!", b"bc!"]),
        (np.array(b"\xff\0\0"), b"", "V3", b"\xff\0\0"),
    ],
)
def test_every_byte_is_kept(echo, x, suffix, dtype, expected):
    assert echo(x, [suffix]).status == 0
    with np.load("out.npz") as saved:
        assert (saved["y"].dtype, saved["y"].tolist()) == (dtype, expected)


@pytest.mark.parametrize(
    ("x", "suffixes", "words"),
    [
        (np.array([b"a", b"bc"]), [b"\0", b"d"], "'y' differ in length"),
        (np.array([b"\1\0\2\0", b"\3\0\4\0"]), [b""], "'x' in in.npz holds binary strings"),
    ],
)
def test_what_cannot_be_kept_is_refused(echo, tmp_path, x, suffixes, words):
    outcome = echo(x, suffixes)
    assert outcome.status == 1 and words in outcome.stderr
    assert not (tmp_path / "out.npz").exists()
