"""Makes a module that the reader gave look as TensorFlow prints the same file, and back."""

from __future__ import annotations

from tflower.dialects import tfl
from tflower.dialects.tf_saved_model import EXPORTED_NAMES
from tflower.frontends.tensorflow.values import decode_opaque_tensors
from tflower.frontends.tflite.text import control_edges, tensors
from tflower.frontends.tflite.text.branches import read_branches, spell_branches
from tflower.frontends.tflite.text.interface import read_names, spell_names
from tflower.frontends.tflite.text.options import INTERMEDIATE_RECORDS, read_options, spell_options
from tflower.frontends.tflite.text.records import values_in
from tflower.ir.core import Op
from tflower.ir.symbols import functions, update_type
from tflower.ir.text.asides import set_aside

_OUR_OWN = (
    tfl.OMITTED, tfl.OPTIONS_TABLE, tfl.REST, tfl.SUBGRAPHS, tfl.TENSORS, tfl.UNSIGNED, tfl.VERSION,
    INTERMEDIATE_RECORDS, "pot_scale_int16",
)  # fmt: skip


def spell(module: Op) -> None:
    control_edges.number_edges(module)
    spell_names(module)
    for x in (x for function in functions(module) for x in values_in(function)):
        tensors.spell_variant(x)
        tensors.spell_range(x)
    for op in module.walk():
        spell_options(op)
    for op in module.walk():
        if op.name in (tfl.CONST, tfl.TENSOR):
            tensors.spell_constant(op)
    spell_branches(module)
    for function in functions(module):
        update_type(function)
    for op in module.walk():
        set_aside(op, [*_OUR_OWN, EXPORTED_NAMES] if tfl.UNSIGNED in op.attrs else _OUR_OWN)
    control_edges.spell_edges(module)


def unspell(module: Op) -> None:
    """The reverse. It leaves ops as they are if they already have the reader's form."""
    decode_opaque_tensors(module)
    control_edges.read_edges(module)
    read_branches(module)
    for function in functions(module):
        for op in function.walk():
            tensors.give_own_states(op)
        for op in function.walk()[1:]:
            tensors.read_range(tensors.read_constant(op))
        for value in values_in(function):
            tensors.read_variant(value)
        read_names(function)
        for op in function.walk()[1:]:
            read_options(op)
