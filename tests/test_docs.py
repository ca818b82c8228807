"""Runs the commands and the Python that the docs show, on stand-ins for users' files."""

import ast
import re
import shlex
import shutil
import sys
import types
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pytest

import tflower
from tests.support.case import floats
from tflower.building import Graph, ops
from tflower.frontends import opening
from tflower.runtimes import registry

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
IMAGES = np.load(ROOT / "examples/digits_inputs.npz")["image"][:4]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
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


def contributed(base, monkeypatch):
    """Installs the page's subclass of `base`. Returns its module, and the line that lists it."""
    page = [block for _, block in blocks(ROOT / "docs/contributing.md")]
    at = next(index for index, block in enumerate(page) if f"({base}):" in block)
    path = re.match(r"# (.*)\.py", page[at])[1]
    module = types.ModuleType(f"tflower.{path.replace('/', '.')}")
    exec(page[at], vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    return module, page[at + 1]


def test_the_runtime_in_contributing_works(monkeypatch):
    module, line = contributed("Runtime", monkeypatch)
    monkeypatch.setattr(registry, "RUNTIMES", ast.literal_eval(f"{{{line}}}"))
    interpreter = mock.Mock(wraps=module.Interpreter)
    monkeypatch.setattr(module, "Interpreter", interpreter)
    for settings in ({}, {"quantize": "float16"}):
        interpreter.reset_mock()
        result = tflower.convert(ROOT / "examples/digits", **settings)
        assert result.report["verification"]["status"] == "verified" and interpreter.called


def test_the_front_end_in_contributing_works(tmp_path, monkeypatch):
    _, line = contributed("Source", monkeypatch)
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


def test_the_documented_codes_are_those_that_exist():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "src").rglob("*.py"))
    makers = r"(?<![.\w])(?:error|problem|Diagnostic)\(|\._?(?:warn|fail)\w*\(|\bcode="
    made = set(re.findall(rf'(?:{makers})\s*"([a-z0-9-]+)",', source))
    tables = (ROOT / "docs/errors.md").read_text("utf-8").split("\n## ")[1]
    documented = set(re.findall(r"`(.*?)`", "".join(re.findall(r"^\|(.*?)\|", tables, re.M))))
    assert len(made) > 50 and not made - documented
    from_a_verb = {"cannot-read", "cannot-write"}
    assert not {code for code in documented - from_a_verb if f'"{code}"' not in source}
