"""Runs the commands and the Python that the docs show, on stand-ins for users' files."""

import ast
import re
import shlex
import shutil
import sys
import types
from pathlib import Path

import jax
import numpy as np
import pytest

import tflower
from tests.support.case import floats
from tflower.building import Graph, ops
from tflower.frontends import opening

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
IMAGES = np.load(ROOT / "examples/digits_inputs.npz")["image"][:4]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
MAKERS = ("error", "problem", "Diagnostic", "_warning", "failed")
"""The functions whose first argument is a diagnostic's code."""
COMMAND = r"^(?:\$ )?tflower (.*)\n((?:(?!\$ |tflower ).*\n)*)"
"""Its arguments, and the lines up to the next command."""


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def wording(output):
    """Its lines without their figures, which depend on the processor."""
    return {" ".join(re.sub(r"\d[\d.e+-]*", "0", line).split()) for line in output.splitlines()}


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
    shutil.make_archive(folder / "downloaded", "gztar", ROOT / "examples/digits")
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
    for language, block in blocks(page):
        if language == "python":
            code = compile(block, str(page), "exec")
            if not block.startswith("@"):
                exec(code, names)
        elif language in ("sh", "console"):
            for line, shown in re.findall(COMMAND, block.replace("\\\n", ""), re.M):
                outcome = cli(*shlex.split(line, comments=True))
                assert outcome.status == 0, f"tflower {line}\n{outcome.stderr}"
                if language == "console":
                    assert wording(shown) - {"..."} <= wording(outcome.stdout + outcome.stderr)


def test_the_front_end_in_contributing_works(tmp_path, monkeypatch):
    page = blocks(ROOT / "docs/contributing.md")
    module = types.ModuleType("tflower.frontends.dense.source")
    exec(next(block for _, block in page if "(Source):" in block), vars(module))
    line = next(block for _, block in page if block.startswith("FrontEnd("))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setattr(opening, "FRONT_ENDS", [*opening.FRONT_ENDS, *eval(line, vars(opening))])
    weights, x, path = floats(3, 2), floats(1, 3), tmp_path / "layer.dense"
    with path.open("wb") as stream:
        np.save(stream, weights)
    np.testing.assert_allclose(tflower.load(path).run({"x": x})["y"], x @ weights, rtol=1e-6)
    assert tflower.convert(path).report["verification"]["status"] == "verified"


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
        assert not anchor or anchor in slugs, f"{file}#{anchor}"


@each_page
def test_the_files_that_a_page_names_exist(page):
    folders = (ROOT, ROOT / "src/tflower", ROOT / "src/tflower/backends/tflite")
    tops = "|".join(path.name for folder in folders[:2] for path in folder.glob("[a-z]*/"))
    for name in re.findall(rf"`((?:{tops})/[\w./]*)`", page.read_text("utf-8")):
        assert any((folder / name).exists() for folder in folders), name


def codes_in(node):
    """Those that this call or assignment names."""
    match node:
        case ast.Call(func=ast.Name(name), args=[first, _, *_]) if name in MAKERS:
            choices = [first.body, first.orelse] if isinstance(first, ast.IfExp) else [first]
            yield from (choice.value for choice in choices if isinstance(choice, ast.Constant))
        case ast.Call(func=ast.Attribute(attr="_failed"), args=[ast.Constant(code), *_]):
            yield code
        case ast.keyword(arg="code", value=ast.Constant(str(code))):
            yield code
        case ast.Assign(targets=[ast.Name("_CODE")], value=ast.Constant(code)):
            yield code


def test_the_documented_codes_are_those_that_exist():
    trees = (ast.parse(path.read_text("utf-8")) for path in (ROOT / "src").rglob("*.py"))
    codes = {code for tree in trees for node in ast.walk(tree) for code in codes_in(node)}
    codes |= {"cannot-read", "cannot-write"}  # These are put together from a verb.
    tables = (ROOT / "docs/errors.md").read_text("utf-8").split("\n## ")[1]
    first_cells = "".join(re.findall(r"^\|(.*?)\|", tables, re.M))
    assert set(re.findall(r"`(.*?)`", first_cells)) == codes
