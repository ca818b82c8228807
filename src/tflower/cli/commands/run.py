"""`tflower run`"""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

import click

from tflower.cli import options, output, samples

if TYPE_CHECKING:
    from tflower.api.model import Backend, RunReport

_EXAMPLES = """\b
Example:
  tflower run saved_model/ --feed inputs.npz --save outputs.npz
"""


class _Summary(TypedDict):
    dtype: str
    shape: list[int]
    first: list[str]


@click.command(epilog=_EXAMPLES)
@click.option(
    "--feed",
    "feeds",
    metavar="PATH",
    multiple=True,
    required=True,
    help="An .npz of arrays named as the inputs are, an image, WAV or CSV file, or a folder."
    " Several are successive calls.",
)
@click.option(
    "--save",
    "saves",
    metavar="OUT.npz",
    multiple=True,
    help="Where the outputs go: one for each --feed.",
)
@click.option(
    "--backend",
    type=click.Choice(["numpy", "xla"]),
    default="numpy",
    help="What runs the ops. XLA leaves those that it cannot run to NumPy.",
)
@options.model_options
def run(
    feeds: tuple[str, ...],
    saves: tuple[str, ...],
    backend: Backend,
    as_json: bool,
    **selection: Any,
) -> None:
    """Run MODEL on NumPy or XLA."""
    from tflower.api.model import selection_of
    from tflower.formats import files
    from tflower.verify.inputs.given import read_item
    from tflower.verify.inputs.samples import SampleReader

    if saves and len(saves) != len(feeds):
        raise click.UsageError("give one --save for each --feed")
    if len(selection["signatures"]) > 1:
        raise click.UsageError("give at most one --signature")
    targets = set(map(files.real_path, saves))
    if len(targets) < len(saves) or not targets.isdisjoint(map(files.real_path, feeds)):
        raise click.UsageError("a --save would overwrite a --feed or another --save")
    calls: list[dict[str, _Summary]] = []
    labels, settings = [], samples.popped(selection)
    with output.reporting_failure(as_json), ExitStack() as pending:
        model = options.load(**selection)
        for save in saves:
            selection_of(model).require_apart(Path(save))
        reader = SampleReader(selection_of(model), settings)
        for index, path in enumerate(feeds):
            for label, feed in read_item(path, reader, "run"):
                if saves and len(calls) > index:
                    raise click.UsageError(f"--save holds one call's outputs, but {path} has more")
                results = model.run(feed, backend=backend)
                if saves:
                    file = pending.enter_context(files.replacing(Path(saves[index])))
                    files.write_arrays(file, results)
                calls.append({name: _summary(array) for name, array in results.items()})
                labels.append(label)
        reader.require_used()
    output.show_diagnostics(reader.diagnostics)
    is_labelled = labels != [str(Path(path)) for path in feeds] or bool(reader.reports)
    if as_json:
        read = {"feeds": labels, "samples": reader.reports} if is_labelled else {}
        output.show_json({**model.last_run, "outputs": calls, **read}, reader.diagnostics)
        return
    for index, call in enumerate(calls):
        if is_labelled:
            output.show(f"{labels[index]}:")
        for name, tensor in call.items():
            where = f"in {saves[index]}" if saves else " ".join(map(str, tensor["first"]))
            output.show(f"{name}  {tensor['dtype']}  {output.shape_text(tensor['shape'])}  {where}")
    if backend == "xla":
        _show_placement(model.last_run)


run.params += samples.OPTIONS


def _show_placement(report: RunReport) -> None:
    ops, clusters = (
        output.counted(report["xla_ops"], "op"),
        output.counted(report["clusters"], "cluster"),
    )
    output.show(f"{ops} in {clusters} on XLA ({report['device']}), {report['host_ops']} on NumPy")
    for reason in report["interpreted_clusters"]:
        output.show(f"a cluster ran on NumPy, since XLA could not take it: {reason}")


def _summary(array: Any) -> _Summary:
    first = [str(item) for item in array.ravel()[:6]] + ["..."] * (array.size > 6)
    return {
        "dtype": "string" if array.dtype.hasobject else array.dtype.name,
        "shape": list(array.shape),
        "first": first,
    }
