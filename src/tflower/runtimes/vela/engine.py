"""Vela, compiling for an Ethos-U55. It runs in `litert/child.py`."""

from __future__ import annotations

import tempfile
from pathlib import Path

from ethosu.vela import vela
from ethosu.vela.tflite.Model import Model as File

_NPU = b"ethos-u"


class Model:
    def __init__(self, file: str) -> None:
        self._file = file

    def compile(self) -> dict[str, int]:
        with tempfile.TemporaryDirectory() as folder:
            options = ["--accelerator-config", "ethos-u55-128", "--output-dir", folder]
            if vela.main([self._file, *options]):
                raise RuntimeError("it gave up")
            [compiled] = Path(folder).glob("*.tflite")
            model = File.GetRootAs(compiled.read_bytes(), 0)
        graphs = map(model.Subgraphs, range(model.SubgraphsLength()))
        ops = [graph.Operators(i) for graph in graphs for i in range(graph.OperatorsLength())]
        on_npu = sum(model.OperatorCodes(op.OpcodeIndex()).CustomCode() == _NPU for op in ops)
        return {"cpu_ops": len(ops) - on_npu}
