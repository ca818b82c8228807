"""Between MLIR text and TensorFlow's formats, as tf-mlir-translate does."""

from __future__ import annotations

import io
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal, TypedDict

import tflower.dialects  # noqa: F401
from tflower.backends.tensorflow.export import export_graph
from tflower.formats import protos
from tflower.formats.files import os_errors
from tflower.frontends.tensorflow.meta_graph import MetaGraph
from tflower.frontends.tensorflow.saved_model import FILE_NAMES
from tflower.ir.collector import collector_paused
from tflower.ir.core import Op
from tflower.ir.diagnostics import Diagnostic, Error, error, suggestion
from tflower.ir.pass_manager import PassManager
from tflower.ir.text.parser import parse
from tflower.ir.text.printer import to_text
from tflower.ir.verifier import verify
from tflower.tfcompat.translate.importer.finishing import splat_weights
from tflower.tfcompat.translate.importer.graph_def import import_graph
from tflower.tfcompat.translate.importer.objects import import_objects
from tflower.tfcompat.translate.importer.options import GraphOptions, comma_list, parse_feeds
from tflower.tfcompat.translate.importer.signatures import import_signatures

Translation = Literal[
    "graphdef-to-mlir",
    "graphdef-to-splatted-mlir",
    "mlir-to-graphdef",
    "savedmodel-objectgraph-to-mlir",
    "savedmodel-signaturedefs-to-mlir",
    "savedmodel-signaturedefs-to-mlir-lite",
    "tflite-flatbuffer-to-mlir",
    "mlir-to-tflite-flatbuffer",
]


class TranslateSettings(TypedDict, total=False):
    """The flags of `tflower translate`, less their `tf-` and `-on-import`, with the same values."""

    input_arrays: str
    input_data_types: str
    input_shapes: str
    output_arrays: str
    control_output_arrays: str
    prune_unused_nodes: bool
    convert_legacy_fed_inputs: bool
    graph_as_function: bool
    upgrade_legacy: bool
    enable_shape_inference: bool
    use_output_shapes: bool
    enable_soft_placement: bool
    set_original_func_name: bool
    xla_compile_device_type: str
    debug_info: str
    export_entry_func_to_flib: bool
    export_original_func_name: bool
    binary: bool
    savedmodel_tags: str
    savedmodel_exported_names: str
    generic: bool
    locations: bool


@dataclass(frozen=True)
class Input:
    """A file or a folder, or some data under a name."""

    name: str
    given: bytes | None = None
    warnings: list[Diagnostic] = field(default_factory=list)
    """What its translation reported without failing."""

    def data(self) -> bytes:
        return Path(self.name).read_bytes() if self.given is None else self.given

    def module(self) -> Op:
        verify(module := parse(protos.decode_text(self.data(), self.name), self.name))
        return module


def run(translation: Translation, source: Input, settings: TranslateSettings) -> str | bytes:
    if translation not in TRANSLATIONS:
        hint = suggestion(translation, TRANSLATIONS, "translations")
        raise error("bad-usage", f"there is no translation '{translation}'", hint=hint)
    for name in settings.keys() - TranslateSettings.__annotations__:
        raise TypeError(f"there is no setting '{name}'")
    stage = PassManager().stage(translation)
    with collector_paused(), os_errors("read", Path(source.name)), stage:
        result = TRANSLATIONS[translation](source, settings)
        if not isinstance(result, Op):
            return result
        verify(result)
        return to_text(
            result,
            generic=settings.get("generic", False),
            locations=settings.get("locations", False),
        )


def _graphdef_to_mlir(source: Input, settings: TranslateSettings) -> Op:
    options = GraphOptions(
        parse_feeds(
            settings.get("input_arrays", ""),
            settings.get("input_data_types", ""),
            settings.get("input_shapes", ""),
        ),
        comma_list(settings.get("output_arrays", "")),
        comma_list(settings.get("control_output_arrays", "")),
        prune=settings.get("prune_unused_nodes", False),
        as_function=settings.get("graph_as_function", False),
        convert_legacy_fed_inputs=settings.get("convert_legacy_fed_inputs", False),
        upgrade_legacy=settings.get("upgrade_legacy", False),
        infer_shapes=settings.get("enable_shape_inference", False),
        use_output_shapes=settings.get("use_output_shapes", False),
        compile_device_type=settings.get("xla_compile_device_type", ""),
        soft_placement=settings.get("enable_soft_placement", False),
        record_original_names=settings.get("set_original_func_name", False),
    )
    traces = settings.get("debug_info")
    info = _message("GraphDebugInfo", Input(traces)) if traces else None
    return import_graph(_message("GraphDef", source), options, info)


def _message(name: str, source: Input) -> protos.Message:
    try:
        return protos.from_either(name, source.data(), source.name)
    except Error as failure:
        [fault] = failure.diagnostics
        message = f"Error parsing Protobuf. Could not parse input proto: {fault.message}"
        raise error(fault.code, message, hint=fault.hint) from None


def _graphdef_to_splatted_mlir(source: Input, settings: TranslateSettings) -> Op:
    splat_weights(module := _graphdef_to_mlir(source, settings))
    return module


def _mlir_to_graphdef(source: Input, settings: TranslateSettings) -> str | bytes:
    graph_def = export_graph(
        source.module(),
        entry=None if settings.get("export_entry_func_to_flib") else "main",
        original_names=settings.get("export_original_func_name", False),
    )
    return protos.to_bytes(graph_def) if settings.get("binary") else protos.to_text(graph_def)


def _meta_graph(source: Input, settings: TranslateSettings) -> MetaGraph:
    path = Path(source.name)
    for file in (path / name if path.is_dir() else path for name in FILE_NAMES):
        if source.given is None and file.name in FILE_NAMES and file.is_file():
            return MetaGraph(file, comma_list(settings.get("savedmodel_tags", "")))
    raise error("bad-file", f"{path} is not a SavedModel folder: it has no saved_model.pb")


def _objects_to_mlir(source: Input, settings: TranslateSettings) -> Op:
    names = comma_list(settings.get("savedmodel_exported_names", ""))
    return import_objects(_meta_graph(source, settings), names)


def _signatures_to_mlir(
    source: Input, settings: TranslateSettings, lift_variables: bool = True
) -> Op:
    return import_signatures(
        _meta_graph(source, settings),
        comma_list(settings.get("savedmodel_exported_names", "")),
        lift_variables=lift_variables,
        upgrade_legacy=settings.get("upgrade_legacy", False),
    )


def _tflite_to_mlir(source: Input, settings: TranslateSettings) -> Op:
    from tflower.frontends.tflite.reader import read
    from tflower.frontends.tflite.text.spelling import spell

    spell(module := read(io.BytesIO(source.data()), source.name))
    return module


def _mlir_to_tflite(source: Input, settings: TranslateSettings) -> bytes:
    from tflower.backends.tflite import writer
    from tflower.tfcompat.translate.writable import make_writable

    source.warnings.extend(make_writable(module := source.module()))
    writer.write(module, stream := io.BytesIO())
    return stream.getvalue()


TRANSLATIONS: dict[Translation, Callable[[Input, TranslateSettings], Op | str | bytes]] = {
    "graphdef-to-mlir": _graphdef_to_mlir,
    "graphdef-to-splatted-mlir": _graphdef_to_splatted_mlir,
    "mlir-to-graphdef": _mlir_to_graphdef,
    "savedmodel-objectgraph-to-mlir": _objects_to_mlir,
    "savedmodel-signaturedefs-to-mlir": _signatures_to_mlir,
    "savedmodel-signaturedefs-to-mlir-lite": partial(_signatures_to_mlir, lift_variables=False),
    "tflite-flatbuffer-to-mlir": _tflite_to_mlir,
    "mlir-to-tflite-flatbuffer": _mlir_to_tflite,
}
"""A module that one of these returns is verified and printed."""
