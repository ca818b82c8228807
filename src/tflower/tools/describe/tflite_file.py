"""What `inspect` says of a .tflite file."""

from __future__ import annotations

from collections import Counter

from tflower.backends.tflite.newer_fields import lost_in_writing
from tflower.conversion.reports import builtin_counts, describe_signatures, describe_weights
from tflower.devices.profiles.versions import oldest_runtime_of
from tflower.dialects import tfl
from tflower.frontends.selection import Selection
from tflower.frontends.tflite.raising import raised
from tflower.ir.core import Op
from tflower.ir.literals import to_bytes
from tflower.tools.describe.description import Description


def describe_file(model: Selection) -> Description:
    module = model.import_tfl()
    recorded, builtins = module.attrs[tfl.FILE], builtin_counts(module)
    custom = Counter(op.attrs["custom_code"] for op in module.walk() if op.name == "tfl.custom")
    faults = lost_in_writing(module)
    return {
        "format": model.source.format,
        "signatures": describe_signatures(module),
        "ops": {code: count for code, count in builtins.items() if code != "CUSTOM"} | custom,
        "weights": describe_weights(module),
        "tflite": {"converts": not faults, "ops": builtins},
        "file": {
            "description": recorded["description"],
            "oldest_runtime": oldest_runtime_of(module),
            "metadata": {
                entry.get("name", ""): entry["data"].size if "data" in entry else 0
                for entry in recorded.get("metadata", ())
            },
            "files": {x["name"]: len(to_bytes(x["data"])) for x in recorded.get("files", ())},
            "ops_without_meaning": _without_meaning(module),
        },
        "diagnostics": faults,
    }


def _without_meaning(module: Op) -> list[str]:
    return sorted({op.name for op in raised(module).module.walk() if op.name.startswith("tfl.")})
