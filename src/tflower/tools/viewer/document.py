"""Puts a model's data, the scripts and the style into one HTML file."""

from __future__ import annotations

import base64
import hashlib
import json
import string
from collections.abc import Mapping
from importlib import resources
from pathlib import Path

from tflower.conversion.error import VerificationError
from tflower.conversion.request import MeasuringSettings
from tflower.dialects.tf_saved_model import signature_key
from tflower.formats.files import PathLike, replacing
from tflower.frontends.selection import Selection
from tflower.ir.collector import collector_paused
from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, error
from tflower.ir.pass_manager import PassManager
from tflower.ir.symbols import entry_functions
from tflower.tools.describe.description import Description
from tflower.tools.describe.model import describe
from tflower.tools.viewer import marks
from tflower.tools.viewer.clusters import mark_clusters
from tflower.tools.viewer.converting import Converted
from tflower.tools.viewer.data import Page
from tflower.tools.viewer.facts import facts_of
from tflower.tools.viewer.graph import DrawnGraph

_COMMON_NAMES = ("model", "saved_model")
_SCRIPTS = "text tree layout colours drawing camera keys pane panel node_panel main".split()


def write_page(
    model: Selection, path: PathLike, verify: bool, quantization: MeasuringSettings
) -> Description:
    """Returns what `Model.inspect` does. `quantization` is as the settings of `convert`.

    If the quantization fails, it raises that error once the page is written.
    """
    if quantization and not quantization.get("quantize"):
        raise error("bad-usage", f"--{next(iter(quantization)).replace('_', '-')} needs --quantize")
    model.require_apart(Path(path))
    with collector_paused(), replacing(Path(path)) as file:
        description = describe(model)
        converted = Converted(model, verify, quantization)
        with PassManager().stage("draw"):
            file.write_bytes(_document(_data(model, converted)).encode())
    if quantization and (failure := converted.failure):
        message = f"wrote {path}, which shows the model and this failure"
        failure.diagnostics.append(Diagnostic("page-written", message, severity="note"))
        raise failure
    if isinstance(converted.failure, VerificationError):
        description["diagnostics"] += converted.failure.diagnostics
    return description


def _data(model: Selection, converted: Converted) -> Page:
    lineage, report, failure = converted.lineage, converted.report, converted.failure
    sources = _drawn(lineage.source, converted.is_file, {})
    sources = {key: sources[key] for key in model.signatures if key in sources}
    results: dict[str, DrawnGraph] = (
        _drawn(converted.result, True, sources) if converted.result else {}
    )
    problems = [x for x in failure.diagnostics if x.severity == "error"] if failure else []
    for graph in sources.values():
        marks.mark_variables(graph, model.source.variable_names())
    marks.mark_problems(sources, lineage, problems)
    quantization, errors = report.get("quantization"), converted.errors()
    marks.mark_layers(results.values(), quantization or {})
    for key in sources.keys() & results.keys():
        marks.link(sources[key], results[key], lineage, errors)
    return {
        "title": _title(model.given_path.absolute()),
        "format": model.source.format,
        "converts": not failure if failure or report else None,
        "problems": [
            {"message": x.message, "hint": x.hint, "node": x.node, "signature": x.signature}
            for x in problems
        ],
        "verification": _only(report.get("verification"), "status", "error", "reason"),
        "quantization": _only(quantization, "mode", "error", "calls"),
        "graphs": [
            {
                "signature": key,
                "no_clusters": "" if converted.is_file else mark_clusters(model, key, graph),
                "result": results[key].data() if key in results else None,
                **graph.data(),
            }
            for key, graph in sources.items()
        ],
    }


def _drawn(module: Op, is_tfl: bool, sources: Mapping[str, DrawnGraph]) -> dict[str, DrawnGraph]:
    facts = facts_of(module, is_tfl)
    functions = {signature_key(function): function for function in entry_functions(module)}
    return {
        key: DrawnGraph(function, facts, sources[key].names if key in sources else None)
        for key, function in functions.items()
    }


def _only(report: Mapping[str, object] | None, *names: str) -> dict[str, object] | None:
    return {name: report[name] for name in names} if report else None


def _title(path: Path) -> str:
    """No more of the path than tells the model, since the page may be passed on."""
    return f"{path.parent.name}/{path.name}" if path.stem in _COMMON_NAMES else path.name


def _document(data: Page) -> str:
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
