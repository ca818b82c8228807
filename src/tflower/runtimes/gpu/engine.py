"""LiteRT's GPU accelerator, with no CPU to fall back on. It runs in `litert/child.py`."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import compiled_model
from ai_edge_litert.environment import Environment, EnvironmentOptions
from ai_edge_litert.gpu_options import GpuOptions
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
from ai_edge_litert.options import Options


@functools.cache
def _environment() -> Any:
    """It holds the device, which is slow to open."""
    libraries = str(Path(compiled_model.__file__).parent)
    return Environment.create(options=EnvironmentOptions(runtime_path=libraries))


class Model:
    def __init__(self, file: str) -> None:
        options = Options(HardwareAccelerator.GPU, gpu_options=GpuOptions(enforce_f32=True))
        self._model = compiled_model.CompiledModel.from_file(
            file, options=options, environment=_environment()
        )

    def call(self, signature: str, feed: dict[str, Any]) -> dict[str, Any]:
        model, index = self._model, self._model.get_signature_index(signature)
        names = model.get_signature_by_index(index)
        inputs, outputs = model.create_input_buffers(index), model.create_output_buffers(index)
        for name, buffer in zip(names["inputs"], inputs, strict=True):
            buffer.write(np.ascontiguousarray(feed[name]))
        model.run_by_index(index, inputs, outputs)
        details, found = model.get_output_tensor_details(signature), {}
        for name, buffer in zip(names["outputs"], outputs, strict=True):
            shape, dtype = details[name]["shape"], np.dtype(details[name]["dtype"])
            elements = buffer.read(int(np.prod(shape)), dtype.type)
            found[name] = np.array(elements, dtype).reshape(shape)
        return found
