"""Good files for each parser that we wrote, and ways to damage them."""

import re
import shutil
import struct
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import tflower
from tflower.formats import protos, sstable

CRASHES = {"internal-error", "out-of-memory"}
NUMBERS = [0, 1, -1, 2, 7, 255, 2**31 - 1, -(2**31), 2**40]


def flip_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(len(data) - 4)
        if rng.random() < 0.5:
            data[at] = rng.randrange(256)
        else:
            data[at & ~3 : (at & ~3) + 4] = struct.pack("<q", rng.choice(NUMBERS))[:4]
    return bytes(data)


def swap_tokens(rng, text):
    tokens = re.findall(r'"[^"\n]{0,40}"|[\w%@.#!]+|\s+|.', text)
    places = [index for index, token in enumerate(tokens) if not token.isspace()]
    for at in rng.sample(places, rng.choice([1, 1, 2])):
        alike = [tokens[i] for i in places if tokens[i][:1] == tokens[at][:1]]
        number = [str(rng.choice(NUMBERS))] * 4 if tokens[at].isdigit() else []
        tokens[at] = rng.choice(["", tokens[rng.choice(places)], *rng.choices(alike, k=4), *number])
    return "".join(tokens)


def change_fields(rng, message):
    """Below the protobuf parser, which is not ours: the message stays well formed."""
    scalars, pending = [], [message]
    while pending:
        for field, value in (holder := pending.pop()).ListFields():
            if field.message_type is None:
                scalars.append((holder, field, value))
            elif field.message_type.GetOptions().map_entry:
                values = (value[key] for key in sorted(value))
                pending += (item for item in values if hasattr(item, "ListFields"))
            else:
                pending += [value] if hasattr(value, "ListFields") else value
    for holder, field, value in rng.sample(scalars, min(len(scalars), rng.choice([1, 1, 3]))):
        other = rng.choice([x for _, kind, x in scalars if kind is field])
        if rng.random() < 0.2:
            holder.ClearField(field.name)
        elif hasattr(value, "extend"):
            value[:] = list(other)
        else:
            is_signed = field.cpp_type == field.CPPTYPE_INT64 and rng.random() < 0.7
            setattr(holder, field.name, rng.choice(NUMBERS) if is_signed else other)
    return message


def change_message(name):
    return lambda rng, data: protos.to_bytes(
        change_fields(rng, protos.from_bytes(name, data, name))
    )


def change_text(rng, data):
    return swap_tokens(rng, data.decode()).encode()


def change_index(rng, data):
    """The checksums are made right again, or nothing would get past them."""
    table = sstable.read_table(data)
    key = rng.choice(sorted(table))
    change = change_message("BundleEntryProto" if key else "BundleHeaderProto")
    data = sstable.table_bytes(table | {key: change(rng, table[key])})
    return data if rng.random() < 0.8 else flip_bytes(rng, data)


class Sample(NamedTuple):
    model: str
    change: Callable
    part: str = ""
    """The file to damage, in a model that is a folder."""
    to: str = ""
    """The format to convert it to first."""

    def source(self, models):
        if not self.to:
            return models / self.model
        if not (file := models.parent / f"fuzz-{self.model}.{self.to}").exists():
            settings = {"stage": "imported"} if self.to == "mlir" else {}
            target = "graphdef" if self.to == "pbtxt" else self.to
            tflower.convert(models / self.model, target, output=file, verify=False, **settings)
        return file

    def read(self, models):
        return (self.source(models) / self.part).read_bytes()

    def failure_with(self, data, models, folder):
        """The error from converting the model with `data` in place of its file, if there is one."""
        source = self.source(models)
        copy = Path(folder, source.name)
        if self.part:
            shutil.copytree(source, copy)
        (copy / self.part).write_bytes(data)
        try:
            tflower.convert(copy, output=Path(folder, "out.tflite"), verify=False)
        except tflower.Error as failure:
            return failure
        return None


def crashed(failure):
    return failure is not None and any(item.code in CRASHES for item in failure.diagnostics)


SAMPLES = {
    "graph": [Sample(name, change_message("GraphDef")) for name in ["frozen.pb", "library.pb"]],
    "saved-model": [
        Sample(name, change_message("SavedModel"), "saved_model.pb")
        for name in ["tf2", "tf1_partitioned_resource", "tf2_vocabulary", "callable_functions"]
    ],
    "index": [
        Sample(name, change_index, "variables/variables.index")
        for name in ["tf2", "tf2_sliced", "typed_variables"]
    ],
    "pbtxt": [Sample(name, change_text, to="pbtxt") for name in ["library.pb", "frozen.pb"]],
    "mlir": [
        Sample(name, change_text, to="mlir") for name in ["library.pb", "frozen.pb", "shared_state"]
    ],
    "tflite": [
        Sample(name, flip_bytes, to="tflite")
        for name in ["keras3", "stateful_lstm", "tf1_vocabulary"]
    ],
}
