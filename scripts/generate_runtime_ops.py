"""Regenerates devices/data/runtime_ops.json: what probing a runtime cannot show.

No wheel exposes these lists, so this reads them from checkouts of three repositories:

python scripts/generate_runtime_ops.py TENSORFLOW LITERT TFLITE_MICRO
"""

import json
import re
import sys
from pathlib import Path

from tflower.formats.flatbuffer import enum_names

TABLE = Path(__file__).resolve().parent.parent / "src/tflower/devices/data/runtime_ops.json"
RELEASES = "tensorflow/compiler/mlir/lite/tools/versioning/runtime_version.cc"
GPU_CHECKS = "tflite/tools/versioning/gpu_compatibility.cc"
GPU_PARSERS = "tflite/delegates/gpu/common/model_builder.cc"
MICRO_RESOLVER = "tensorflow/lite/micro/micro_mutable_op_resolver.h"

CODES = {code.replace("_", ""): code for code in enum_names("BuiltinOperator").values()}


def releases(tensorflow):
    """For each op and version, the first release that runs it."""
    table = {}
    entry = r'\{\{BuiltinOperator_(\w+),\s*(\d+)\},\s*"([\d.]+)"\}'
    for code, version, release in re.findall(entry, (tensorflow / RELEASES).read_text()):
        table.setdefault(code, {})[version] = release
    return table


def gpu_ops(litert):
    """Those that pass the delegate's check and have a parser, with the newest version if any."""
    checked = set(re.findall(r"case kTfLiteBuiltin(\w+):", (litert / GPU_CHECKS).read_text()))
    source = (litert / GPU_PARSERS).read_text()
    classes = dict(re.findall(r"^class (\w+)(.*?)^\};", source, re.MULTILINE | re.DOTALL))
    switch = source[source.index("NewOperationParser(\n    const TfLiteRegistration") :]
    case = r"((?:case kTfLiteBuiltin\w+:\s*)+)[^;]*?make_unique<(\w+)>"
    table = {}
    for labels, parser in re.findall(case, switch[: switch.index("\n}\n")]):
        newest = re.search(r"CheckMaxSupportedOpVersion\(registration, (\d+)\)", classes[parser])
        for name in checked.intersection(re.findall(r"kTfLiteBuiltin(\w+)", labels)) - {"Custom"}:
            table[CODES[name.upper()]] = int(newest[1]) if newest else None
    return table


def micro_ops(micro):
    """For each op, the resolver's method that adds it."""
    table = {}
    for method in (micro / MICRO_RESOLVER).read_text().split("TfLiteStatus Add")[1:]:
        name, body = re.match(r"\w*", method)[0], method.partition("{")[2]
        if found := re.search(r'AddBuiltin\(\s*BuiltinOperator_(\w+)|AddCustom\(\s*"(\w+)"', body):
            table[found[1] or found[2]] = f"Add{name}"
    return table


if __name__ == "__main__":
    tensorflow, litert, micro = map(Path, sys.argv[1:])
    tables = {"releases": releases(tensorflow), "gpu": gpu_ops(litert), "micro": micro_ops(micro)}
    sections = (
        ",\n".join(f"  {json.dumps(code)}: {json.dumps(table[code])}" for code in sorted(table))
        for table in tables.values()
    )
    pairs = zip(tables, sections, strict=True)
    TABLE.write_text("{" + ", ".join(f'"{name}": {{\n{rows}\n}}' for name, rows in pairs) + "}\n")
