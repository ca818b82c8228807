"""One choice of signatures, inputs and outputs, for two models that need not share every name."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tflower.dialects.tf_saved_model import named_inputs, named_outputs
from tflower.formats.files import PathLike
from tflower.formats.inputs import ShapeLike
from tflower.frontends.selection import Selection, parse_shapes
from tflower.ir.diagnostics import Error
from tflower.ir.symbols import entry_functions


def load_both(
    paths: Sequence[PathLike],
    *,
    signatures: Sequence[str],
    tags: Sequence[str],
    inputs: Mapping[str, ShapeLike | None],
    constants: Mapping[str, Any],
    outputs: Sequence[str],
) -> list[Selection]:
    """Each name goes to the models that have it. One that neither has is an error, as usual."""
    both = [_Names(path, tags) for path in paths]

    def chosen(own: _Names) -> Selection:
        def kept(names: Any, has: Callable[[_Names, str], bool]) -> list[str]:
            return [x for x in names if has(own, x) or not any(has(other, x) for other in both)]

        return replace(
            own.model,
            named_signatures=kept(dict.fromkeys(signatures), _Names.has_signature),
            shapes=parse_shapes({name: inputs[name] for name in kept(inputs, _Names.has_input)}),
            constants={name: constants[name] for name in kept(constants, _Names.has_input)},
            outputs=kept(dict.fromkeys(outputs), _Names.has_output),
        )

    return list(map(chosen, both))


class _Names:
    def __init__(self, path: PathLike, tags: Sequence[str]) -> None:
        try:
            self.model = Selection.open(path, tags)
        except Error as failure:
            if failure.diagnostics[0].code != "bad-input":
                raise
            self.model = Selection.open(path)  # Only a SavedModel has tags.

    def has_signature(self, name: str) -> bool:
        return name in self.model.signatures

    def has_input(self, name: str) -> bool:
        return self._has(name, named_inputs)

    def has_output(self, name: str) -> bool:
        return self._has(name, named_outputs)

    def _has(self, name: str, side: Callable[..., Mapping[str, Any]]) -> bool:
        if (graph := self.model.source.graph_def) is not None:
            return any(node.name == name.partition(":")[0] for node in graph.node)
        return any(name in side(function) for function in self._functions)

    @functools.cached_property
    def _functions(self) -> Sequence[Any]:
        return entry_functions(self.model.import_module())
