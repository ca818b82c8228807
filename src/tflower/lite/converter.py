"""`TFLiteConverter`, over `tflower.convert`."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from tflower.api.conversion import convert
from tflower.api.model import Model, load
from tflower.conversion.driver import Conversion
from tflower.conversion.error import VerificationError
from tflower.conversion.reports import Report
from tflower.formats.files import PathLike
from tflower.ir.diagnostics import Diagnostic, error, listed, render
from tflower.lite import exporting, settings
from tflower.lite.settings import OpsSet, Optimize, TargetSpec

_HONOURED = {
    "optimizations", "representative_dataset", "target_spec", "inference_input_type",
    "inference_output_type", "verify", "allow_float32", "max_error", "report",
    "allow_custom_ops",
}  # fmt: skip
# TensorFlow 1's way to quantize. Ignoring it would give a model that takes other inputs.
_REFUSED = ("quantized_input_stats", "default_ranges_stats")


class TFLiteConverter:
    """It adds `verify`, `allow_float32`, `max_error` and `report` to `tf.lite`'s settings."""

    def __init__(self, open_model: Callable[[Path], Model]) -> None:
        """Use one of the `from_` methods."""
        self._open_model = open_model
        self.optimizations: Collection[Any] = set()
        self.representative_dataset: Any = None
        self.target_spec: Any = TargetSpec()
        self.inference_input_type: Any = "float32"
        self.inference_output_type: Any = "float32"
        self.allow_custom_ops = False
        self.verify = True
        self.allow_float32 = False
        self.max_error: float | None = None
        self.report: Report = {}

    @classmethod
    def from_saved_model(
        cls,
        saved_model_dir: PathLike,
        signature_keys: Sequence[str] | None = None,
        tags: Collection[str] | None = None,
    ) -> Self:
        model = load(saved_model_dir, signatures=signature_keys or (), tags=sorted(tags or ()))
        return cls(lambda folder: model)

    @classmethod
    def from_frozen_graph(
        cls,
        graph_def_file: PathLike,
        input_arrays: Sequence[str],
        output_arrays: Sequence[str],
        input_shapes: Mapping[str, Sequence[int | None]] | None = None,
    ) -> Self:
        shapes = {**dict.fromkeys(input_arrays), **(input_shapes or {})}
        model = load(graph_def_file, inputs=shapes, outputs=output_arrays)
        return cls(lambda folder: model)

    @classmethod
    def from_keras_model(cls, model: Any, custom_objects: Mapping[str, Any] | None = None) -> Self:
        """`model` may also be the path of a Keras file, which `custom_objects` are for."""
        return cls(lambda folder: exporting.keras_model(model, custom_objects, folder))

    @classmethod
    def from_concrete_functions(cls, funcs: Sequence[Any], trackable_obj: Any = None) -> Self:
        if not funcs or not all(hasattr(function, "structured_outputs") for function in funcs):
            hint = "call get_concrete_function() on a tf.function"
            raise error("bad-usage", "give a list of concrete functions", hint=hint)
        return cls(lambda folder: exporting.concrete_functions(funcs, trackable_obj, folder))

    @classmethod
    def from_session(
        cls, sess: Any, input_tensors: Sequence[Any], output_tensors: Sequence[Any]
    ) -> Self:
        return cls(lambda folder: exporting.session(sess, input_tensors, output_tensors, folder))

    def convert(self) -> bytes:
        """Warns of each setting that has no effect here, and raises `tflower.Error`."""
        chosen = self._settings()
        for name in self._idle_settings(chosen):
            warnings.warn(f"tflower does not honour {name}, so it has no effect", stacklevel=2)
        with tempfile.TemporaryDirectory(prefix="tflower-") as folder:
            result = convert(self._open_model(Path(folder)), verify=self.verify, **chosen)
        self.report = result.report
        self._require_integers(result)
        if serious := [item for item in result.diagnostics if item.severity == "warning"]:
            warnings.warn(render(serious), stacklevel=2)
        if self.verify and (outcome := self.report["verification"])["status"] == "skipped":
            warnings.warn(f"not checked against the source: {outcome['reason']}", stacklevel=2)
        return bytes(result)

    @property
    def _ops(self) -> set[OpsSet]:
        return settings.members(OpsSet, self.target_spec.supported_ops)

    def _settings(self) -> dict[str, Any]:
        inference_type = settings.type_name(getattr(self, "inference_type", "float32"))
        if any(getattr(self, name, None) for name in _REFUSED) or inference_type != "float32":
            message = f"tflower has no inference_type, {' or '.join(_REFUSED)}"
            hint = "set optimizations, representative_dataset and inference_input_type instead"
            raise error("bad-usage", message, hint=hint)
        chosen = settings.quantization(
            settings.members(Optimize, self.optimizations),
            self._ops,
            set(map(settings.type_name, self.target_spec.supported_types or ())),
            self.representative_dataset,
        )
        for side in ("input_type", "output_type"):
            name = settings.type_name(getattr(self, f"inference_{side}") or "float32")
            if name != "float32" and "calibration" not in chosen:
                message = (
                    f"inference_{side} {name} needs optimizations and a representative_dataset"
                )
                raise error("bad-usage", message)
            chosen |= {} if name == "float32" else {side: name}
        if "calibration" in chosen and self._needs_integers:
            chosen["all_ops"] = True
        if self.max_error is not None:
            chosen["max_error"] = self.max_error
        if "GPU" in (getattr(self.target_spec, "experimental_supported_backends", None) or ()):
            chosen["profile"] = "gpu"
        chosen["allow_custom_ops"] = bool(self.allow_custom_ops)
        chosen["allow_float32"] = self.allow_float32
        return chosen | {"allow_flex": OpsSet.SELECT_TF_OPS in self._ops}

    def _idle_settings(self, chosen: Mapping[str, Any]) -> Iterator[str]:
        yield from (name for name in vars(self) if name not in {*_HONOURED, "_open_model"})
        if Optimize.EXPERIMENTAL_SPARSITY in settings.members(Optimize, self.optimizations):
            yield "Optimize.EXPERIMENTAL_SPARSITY"
        if self.representative_dataset is not None and "calibration" not in chosen:
            yield "a representative_dataset without integer optimizations"
        if self.target_spec.supported_types and "quantize" not in chosen:
            yield "supported_types without optimizations"
        honoured = ("supported_ops", "supported_types", "experimental_supported_backends")
        for name, value in vars(self.target_spec).items():
            if value and name.lstrip("_") not in honoured:
                yield f"target_spec.{name}"

    @property
    def _needs_integers(self) -> bool:
        """With no set of float ops among the supported ones, no op may stay in float."""
        return bool(self._ops) and not self._ops & {OpsSet.TFLITE_BUILTINS, OpsSet.SELECT_TF_OPS}

    def _require_integers(self, result: Conversion) -> None:
        if not self._needs_integers:
            return
        if kept := result.report.get("quantization", {}).get("kept"):
            nodes = listed(dict.fromkeys(row["node"] for row in kept), 3)
            code = "quantization-noise" if self.max_error is None else "max-error-missed"
            message = f"the model needs more precision at {nodes} than supported_ops allows"
            hint = "add OpsSet.TFLITE_BUILTINS to target_spec.supported_ops, or set a max_error"
            raise VerificationError(result.report, Diagnostic(code, message, hint=hint))
        if left := {item.op: None for item in result.diagnostics if item.code == "stays-float"}:
            message = f"{listed(left)} stayed in float, which supported_ops does not allow"
            hint = "add OpsSet.TFLITE_BUILTINS to target_spec.supported_ops"
            raise error("does-not-fit", message, hint=hint)
