"""Runs the commands and the Python that the docs show, on stand-ins for users' files."""

import re
import shlex
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import tflower
from tests.support.case import floats
from tflower.building import Graph, ops

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
IMAGES = np.load(ROOT / "examples/digits_inputs.npz")["image"][:4]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def frozen_network():
    with Graph() as graph:
        x = graph.input("image", [None, None, None, 3])
        x = ops.relu(ops.conv2d(x, floats(1, 1, 3, 2), [1] * 4, "SAME"), name="conv1/Relu")
        x = ops.conv2d(x, floats(1, 1, 2, 2), [1] * 4, "SAME", name="conv2/Conv2D")
        logits = ops.mat_mul(ops.mean(x, [1, 2]), floats(2, 5), name="dense/MatMul")
        noise = ops.random_uniform([5], "float32", name="dropout/random_uniform")
    return graph.model({"logits": logits, "noise": noise})


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    shutil.copytree(ROOT / "examples", folder / "examples")
    for name in ("saved_model", "MODEL"):
        shutil.copytree(ROOT / "examples/digits", folder / name)
    for name in ("frozen.pb", "graph.pb", "graph.pbtxt"):
        tflower.convert(frozen_network(), "graphdef", output=folder / name, verify=False)
    for name in ("model.tflite", "other.tflite"):
        tflower.convert(folder / "MODEL", output=folder / name, verify=False)
    (folder / "graph.mlir").write_text(tflower.translate("graphdef-to-mlir", folder / "graph.pb"))
    ends = {"input_arrays": "image", "input_shapes": "?,?,?,3", "output_arrays": "logits"}
    text = tflower.translate("graphdef-to-mlir", folder / "graph.pb", **ends)
    (folder / "model.mlir").write_text(text)
    for name in ("inputs", "in", "first", "second", "feeds/0", "samples/0"):
        (folder / name).parent.mkdir(exist_ok=True)
        np.savez(folder / f"{name}.npz", image=IMAGES[:1])
    (folder / "api_defs").mkdir()
    (folder / "my_ops.pbtxt").write_text('op { name: "Mine" }')
    return folder


@each_page
def test_what_a_page_shows_runs(page, users_files, cli, tmp_path):
    """A block that begins with a decorator is part of tflower's source, and is only compiled."""
    shutil.copytree(users_files, tmp_path, dirs_exist_ok=True)
    names = {
        "jax": jax,
        "tflower": tflower,
        "image": IMAGES[:1],
        "images": IMAGES,
        "one_hot_classes": np.eye(4, 10),
    }
    for language, block in re.findall(
        r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M
    ):
        if language == "python":
            code = compile(block, str(page), "exec")
            if not block.startswith("@"):
                exec(code, names)
        elif language in ("sh", "console"):
            for line in re.findall(r"^(?:\$ )?tflower (.*)", block.replace("\\\n", ""), re.M):
                outcome = cli(*shlex.split(line, comments=True))
                assert outcome.status == 0, f"tflower {line}\n{outcome.stderr}"


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
        assert not anchor or anchor in slugs, f"{file}#{anchor}"


def test_every_code_is_documented():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "src").rglob("*.py"))
    codes = re.findall(
        r'(?<![.\w])(?:error|problem|Diagnostic|FormatError)\(\s*"([a-z-]+)",', source
    )
    page = (ROOT / "docs/errors.md").read_text("utf-8")
    assert len(codes) > 100 and not {code for code in codes if f"`{code}`" not in page}
