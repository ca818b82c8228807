"""`tflower translate`"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

import click

from tflower.cli import llvm_flags, output, terminal
from tflower.cli.llvm_flags import F, switch

if TYPE_CHECKING:
    from tflower.tfcompat.translate.driver import Translation

_TRANSLATIONS: dict[Translation, str] = {
    "graphdef-to-mlir": "Imports a GraphDef, text or binary.",
    "graphdef-to-splatted-mlir": "The same, with one number in place of each large weight.",
    "mlir-to-graphdef": "Exports a module of tf_executor graphs.",
    "savedmodel-objectgraph-to-mlir": "Imports the functions and variables of a TF2 SavedModel.",
    "savedmodel-signaturedefs-to-mlir": "Imports a SavedModel's signatures and variables.",
    "savedmodel-signaturedefs-to-mlir-lite": "Imports its signatures without the checkpoint.",
    "tflite-flatbuffer-to-mlir": "Reads a .tflite file as tfl ops.",
    "mlir-to-tflite-flatbuffer": "Writes a module of tfl ops as a .tflite file.",
}


def _translation_flags(command: F) -> F:
    for name, summary in reversed(_TRANSLATIONS.items()):
        command = switch(f"--{name}", help=summary)(command)
    return command


def _text(name: str, metavar: str, help: str) -> Callable[[F], F]:
    return click.option(
        f"--tf-{name}", name.replace("-", "_"), metavar=metavar, default="", help=help
    )


def _switch(name: str, help: str, setting: str = "") -> Callable[[F], F]:
    setting = setting or name.removesuffix("-on-import").replace("-", "_")
    return switch(f"--tf-{name}", setting, help=help)


def _unused(name: str) -> Callable[[F], F]:
    """tf-mlir-translate takes these for the sake of another tool, and ignores them."""
    return click.option(f"--tf-{name}", hidden=True, expose_value=False)


@click.command(cls=llvm_flags.LlvmCommand)
@click.argument("file", default="-")
@llvm_flags.out_option
@_translation_flags
@_text("input-arrays", "A,B", "The tensors that become arguments.")
@_text("input-data-types", "DT_FLOAT,", "Their types. An empty one is taken from the graph.")
@_text("input-shapes", "?,8:*", "Their shapes, separated by colons. By default, scalars.")
@_text("output-arrays", "A,B", "The tensors that become results.")
@_text("control-output-arrays", "A,B", "The nodes that must run for their effects.")
@_switch("prune-unused-nodes", "Drops the nodes that no output needs.")
@_switch("graph-as-function", "Makes arguments and results of the _Arg and _Retval nodes.")
@_switch("convert-legacy-fed-inputs", "Takes a fed LegacyFedInput for a Placeholder.")
@_switch("upgrade-legacy", "Turns Switch and Merge into If and While, and names resources.")
@_switch("enable-shape-inference-on-import", "Infers the shapes of results.")
@_switch(
    "enable-unconditionally-use-set-output-shapes-on-import",
    "Takes shapes from the nodes' _output_shapes.",
    "use_output_shapes",
)
@_switch("enable-soft-placement-on-import", "Sets allow_soft_placement on a graph as a function.")
@_text("xla-compile-device-type", "TYPE", "Sets _xla_compile_device_type on it.")
@_switch(
    "set-original-tf-func-name-on-import",
    "Records each function's name in tf._original_func_name.",
    "set_original_func_name",
)
@_text("debug-info", "FILE", "A GraphDebugInfo, whose stack traces go into locations.")
@_switch("export-original-func-name", "Names functions by their tf._original_func_name.")
@_switch("export-entry-func-to-flib", "Puts main in the library too.")
@switch("--binary", help="Writes a binary GraphDef, not text.")
@_text("savedmodel-tags", "A,B", "Chooses a MetaGraph. By default the only one, else serve.")
@_text("savedmodel-exported-names", "A,B", "The signatures or objects to export. By default, all.")
@switch("--split-input-file", help="Takes each part between '// -----' lines alone.")
@llvm_flags.printing_options
@_unused("inference-type")
@_unused("input-min-values")
@_unused("input-max-values")
@llvm_flags.ignored("--allow-unregistered-dialect")
@llvm_flags.ignored("--print-after-all")
def translate(file: str, out: str, split_input_file: bool, **flags: Any) -> None:
    """Translate between MLIR and TensorFlow's formats, as tf-mlir-translate does.

    Flags take one dash or two. With no FILE, or with -, it reads standard input.

    \b
    Examples:
      tflower translate -graphdef-to-mlir graph.pb -tf-output-arrays=logits -o graph.mlir
      tflower translate -mlir-to-graphdef graph.mlir -binary -o graph.pb
    """
    chosen = [name for name in _TRANSLATIONS if flags.pop(name.replace("-", "_"))]
    if len(chosen) != 1:
        raise click.UsageError("give exactly one translation, such as -graphdef-to-mlir")

    from tflower.api import Error
    from tflower.tfcompat import streams
    from tflower.tfcompat.opt.messages import render_in_source
    from tflower.tfcompat.translate.driver import Input, TranslateSettings, run

    with output.reporting_failure(as_json=False), terminal.showing_steps(out != "-"):
        name, settings = streams.display_name(file), cast(TranslateSettings, flags)
        if split_input_file:
            chunks = streams.split_chunks(streams.read_text(file))
            sources = [Input(name, chunk.encode()) for chunk in chunks]
        else:
            sources = [Input(name, streams.read_input(file) if file == "-" else None)]
        results = []
        for source in sources:
            try:
                result = run(chosen[0], source, settings)
                results.append(result.encode() if isinstance(result, str) else result)
                output.show_diagnostics(source.warnings)
            except Error as failure:
                if chosen[0] == "mlir-to-tflite-flatbuffer" and failure.diagnostics[0].op:
                    terminal.show_problems(render_in_source(failure.diagnostics, "", name))
                elif split_input_file:
                    output.show_diagnostics(failure.diagnostics)
                else:
                    raise
        succeeded = len(results) == len(sources)
        if succeeded or (split_input_file and out == "-"):
            streams.write_output(out, f"{streams.SPLIT_MARKER}\n".encode().join(results))
    if not succeeded:
        raise click.exceptions.Exit(1)
