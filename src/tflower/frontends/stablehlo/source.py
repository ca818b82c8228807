"""A file of StableHLO: text, or a portable artifact."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from tflower.dialects.tf_saved_model import DEFAULT_SIGNATURE, EXPORTED_NAMES, INDEX_PATH
from tflower.frontends.source import Source
from tflower.frontends.stablehlo.importer import import_main
from tflower.frontends.stablehlo.reading import read_main
from tflower.ir.attributes import Attributes, ShapeAttr
from tflower.ir.core import Block, Op
from tflower.ir.diagnostics import error, suggestion
from tflower.ir.literals import to_text
from tflower.ir.symbols import new_function, new_module, update_type
from tflower.ops.xla.call_module import CALL_MODULE
from tflower.runtimes.runtime import Runtime
from tflower.runtimes.xla.original import Original


class StablehloFile(Source):
    format = "StableHLO"
    signatures = (DEFAULT_SIGNATURE,)

    def __init__(self, path: Path, code: bytes | None = None) -> None:
        self._code = path.read_bytes() if code is None else code
        self._main = read_main(self._code, str(path))

    def node_count(self) -> int:
        return len(self._main.function.body.walk()) - 1

    def import_module(
        self,
        signatures: Sequence[str],
        inputs: Sequence[str],
        outputs: Sequence[str],
        islands: bool = False,
    ) -> Op:
        """`inputs` come first among the inputs; `outputs`, if any, are all that it keeps."""
        offered = self._main.outputs
        for name in (name for name in outputs if name not in offered):
            hint = suggestion(name, offered, "outputs")
            raise error("unknown-name", f"there is no output '{name}'", hint=hint)
        function = import_main(self._main, [offered[name] for name in outputs or offered])
        arguments = dict(zip(self._main.inputs, function.body.arguments, strict=True))
        arguments = {name: arguments[name] for name in inputs if name in arguments} | arguments
        function.body.arguments = list(arguments.values())
        for index, argument in enumerate(arguments.values()):
            argument.index = index
        function.attrs |= _signature(arguments, outputs or offered)
        update_type(function)
        assert function.parent is not None
        return function.parent

    def reference(self) -> Runtime:
        main = self._main
        body = Block(x.type.erased for x in main.inputs.values())
        results = [x.tensor_type.erased for x in main.outputs.values()]
        attrs = {
            "module": to_text(self._code),
            "Sout": tuple(ShapeAttr(type.shape) for type in results),
            # The file does not name its platforms. Like the import, this takes the first.
            "platforms": ("CPU", "OTHER") if main.platform_index else ("CPU",),
        }
        call = body.insert(Op(CALL_MODULE, body.arguments, results, attrs))
        module, signature = new_module(), _signature(main.inputs, main.outputs)
        module.body.insert(new_function("main", body, call.results, signature))
        return Original(module)


def _signature(inputs: Iterable[str], outputs: Iterable[str]) -> Attributes:
    return {
        "arg_attrs": tuple({INDEX_PATH: (name,)} for name in inputs),
        "res_attrs": tuple({INDEX_PATH: (name,)} for name in outputs),
        EXPORTED_NAMES: (DEFAULT_SIGNATURE,),
    }
