"""Damaged copies of good files, through every parser that we wrote. None may crash or hang.

For a longer run: python -m tests.test_fuzz FIRST_SEED LAST_SEED
"""

import random
import re
import shutil
import struct
import sys
import tarfile
import tempfile
import traceback
from pathlib import Path

import pytest

import tflower
from tflower.formats import protos, sstable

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


def damaged_graph(rng, models, folder):
    graph = protos.read("GraphDef", models / rng.choice(["frozen.pb", "library.pb"]))
    protos.write(change_fields(rng, graph), folder / "m.pb")
    return folder / "m.pb"


def damaged_saved_model(rng, models, folder):
    names = ["tf2", "tf1_partitioned_resource", "tf2_vocabulary", "callable_functions"]
    shutil.copytree(models / rng.choice(names), folder / "m")
    file = folder / "m/saved_model.pb"
    protos.write(change_fields(rng, protos.read("SavedModel", file)), file)
    return file


def damaged_index(rng, models, folder):
    """The checksums are made right again, or nothing would get past them."""
    shutil.copytree(models / rng.choice(["tf2", "tf2_sliced", "typed_variables"]), folder / "m")
    file = folder / "m/variables/variables.index"
    table = sstable.read_table(file.read_bytes())
    key = rng.choice(sorted(table))
    entry = protos.from_bytes("BundleEntryProto" if key else "BundleHeaderProto", table[key], file)
    data = sstable.table_bytes(table | {key: change_fields(rng, entry).SerializeToString()})
    file.write_bytes(data if rng.random() < 0.8 else flip_bytes(rng, data))
    return folder / "m"


def _converted(models, name, to, **settings):
    if not (file := models.parent / f"fuzz-{name}.{to}").exists():
        tflower.convert(models / name, to, output=file, verify=False, **settings)
    return file


def damaged_mlir(rng, models, folder):
    name = rng.choice(["library.pb", "frozen.pb", "shared_state"])
    text = _converted(models, name, "mlir", stage="imported").read_text()
    (folder / "m.mlir").write_text(swap_tokens(rng, text))
    return folder / "m.mlir"


def damaged_tflite(rng, models, folder):
    name = rng.choice(["keras3", "stateful_lstm", "tf1_vocabulary"])
    data = _converted(models, name, "tflite").read_bytes()
    (folder / "m.tflite").write_bytes(flip_bytes(rng, data))
    return folder / "m.tflite"


DAMAGES = [damaged_graph, damaged_saved_model, damaged_index, damaged_mlir, damaged_tflite]


def attempt(seed, models, folder):
    """Returns the codes of the errors, and the failure that has them."""
    path = DAMAGES[seed % len(DAMAGES)](random.Random(seed), models, folder)
    try:
        tflower.convert(path, output=folder / "out.tflite", verify=False)
    except tflower.Error as failure:
        return {item.code for item in failure.diagnostics}, failure
    return set(), None


@pytest.mark.parametrize("seed", range(200))
def test_damage_gives_a_message_or_does_no_harm(models, tmp_path, seed):
    codes, failure = attempt(seed, models, tmp_path)
    assert codes.isdisjoint(["internal-error", "out-of-memory"]), failure


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        for packed in (Path(__file__).parent / "fixtures").glob("*.tar.xz"):
            with tarfile.open(packed) as archive:
                archive.extractall(Path(root, "models"), filter="data")
        for seed in range(*map(int, sys.argv[1:3])):
            with tempfile.TemporaryDirectory() as scratch:
                codes, failure = attempt(seed, Path(root, "models"), Path(scratch))
            if codes & {"internal-error", "out-of-memory"}:
                frames = traceback.extract_tb(getattr(failure.__cause__, "__traceback__", None))
                where = " < ".join(f"{Path(x.filename).name}:{x.lineno}" for x in frames[:-4:-1])
                print(seed, failure.diagnostics[0].message[:120], where, flush=True)
