"""Puts a model's data, the scripts and the style into one HTML file."""

from __future__ import annotations

import base64
import hashlib
import json
import string
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import TypedDict

from tflower.conversion.request import MeasuringSettings
from tflower.dialects.tf_saved_model import signature_key
from tflower.formats.files import PathLike, replacing
from tflower.frontends.selection import Selection
from tflower.ir.collector import collector_paused
from tflower.ir.pass_manager import PassManager
from tflower.ir.symbols import entry_functions
from tflower.tools.describe.description import Description
from tflower.tools.describe.model import describe
from tflower.tools.viewer import marks
from tflower.tools.viewer.graph import DrawnGraph, Node
from tflower.tools.viewer.scopes import ScopeData, assign_scopes
from tflower.tools.viewer.shapes import with_shapes

_COMMON_NAMES = ("model", "saved_model")
_SCRIPTS = ("text", "tree", "layout", "colours", "drawing", "camera", "panel", "main")


class GraphData(TypedDict):
    signature: str
    no_clusters: str
    scopes: list[ScopeData]
    nodes: list[Node]


class PageData(TypedDict):
    """What the page's scripts read."""

    title: str
    format: str
    problems: list[str] | None
    quantization: Mapping[str, object] | None
    graphs: list[GraphData]


def write_page(model: Selection, path: PathLike, quantization: MeasuringSettings) -> Description:
    """Returns what `Model.inspect` does. `quantization` is as the settings of `convert`."""
    model.require_apart(Path(path))
    with collector_paused(), replacing(Path(path)) as file:
        description = describe(model)
        with PassManager().stage("draw"):
            file.write_bytes(_document(_data(model, description, quantization)).encode())
    return description


def _data(model: Selection, description: Description, quantization: MeasuringSettings) -> PageData:
    is_file = model.source.tfl_module is not None
    functions = entry_functions(model.import_tfl() if is_file else with_shapes(model))
    keyed = {signature_key(function): function for function in functions}
    graphs = {key: DrawnGraph(keyed[key]) for key in model.signatures if key in keyed}
    marks.mark_problems(graphs.values(), description["diagnostics"])
    errors = marks.mark_quantization(model, graphs.values(), quantization) if quantization else None
    problems = (x.message for x in description["diagnostics"] if x.severity == "error")
    return {
        "title": _title(model.given_path.absolute()),
        "format": description["format"],
        "problems": None if is_file else list(dict.fromkeys(problems)),
        "quantization": errors,
        "graphs": [
            {
                "signature": key,
                "no_clusters": "" if is_file else marks.mark_clusters(model, key, graph),
                "scopes": assign_scopes(graph.nodes),
                "nodes": graph.nodes,
            }
            for key, graph in graphs.items()
        ],
    }


def _title(path: Path) -> str:
    """No more of the path than tells the model, since the page may be passed on."""
    return f"{path.parent.name}/{path.name}" if path.stem in _COMMON_NAMES else path.name


def _document(data: PageData) -> str:
    def read(name: str) -> str:
        return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")

    # It ends with comments that name files which the page does not have.
    dagre = read("dagre/dagre.min.js").partition("\n/*!")[0]
    own = (read(f"page/{name}.js") for name in _SCRIPTS)
    script = "\n".join([f"/* dagre\n{read('dagre/LICENSE')}*/", dagre, *own])
    style = read("page/page.css")
    return string.Template(read("page/page.html")).substitute(
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        # With no "<", no name can end the element that holds the data.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
