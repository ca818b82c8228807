"""Regenerates dialects/data/kernels.tsv: which kernels TensorFlow and XLA have for each op.

The CPU wheel's registry gives the CPU kernels and XLA's, which are the same on its GPU back end.
The rest is read from a checkout of the source: what XLA needs at compile time, how ops treat
resources, and, through the C preprocessor (`cpp` must be on PATH), the kernels of a CUDA build.

python scripts/generate_kernels.py PATH_TO_TENSORFLOW_REPOSITORY
"""

import functools
import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import tensorflow as tf
from tensorflow.core.framework import types_pb2
from tensorflow.python.framework import kernels, op_def_registry

TABLE = Path(__file__).resolve().parent.parent / "src/tflower/dialects/data/kernels.tsv"
CUDA_BUILD = ["-DGOOGLE_CUDA=1", "-DCUDA_VERSION=12000", "-DMLIR_GENERATED_GPU_KERNELS_ENABLED"]
DEVICES = {"CPU": "CPU", "GPU": "GPU", "DEFAULT": "DEFAULT", "XLA_CPU_JIT": "XLA"}
CPP_SPELLINGS = {"uint8_t": "uint8", "float16": "half", "tstring": "string"}
CPP_SPELLINGS |= {"ResourceHandle": "resource", "std::complex<float>": "complex64"}
CPP_SPELLINGS |= {"std::complex<double>": "complex128"}
INCLUDE = re.compile(r'^#\s*include\s*["<]([^">]*)[">].*$', re.MULTILINE)
DIRECTIVE = re.compile(r"^\s*#(?:.*\\\n)*.*$", re.MULTILINE)
COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//.*|/\*[\s\S]*?\*/')


def bit_set(types):
    return sum(1 << number for number in set(types))


def registered_kernels():
    """(op, device, {attribute: types}, host-memory arguments) for each kernel of the wheel."""
    # XLA registers its kernels when it first compiles.
    tf.function(tf.negative, jit_compile=True)(1.0)
    for kernel in kernels.get_all_registered_kernels().kernel:
        if kernel.device_type in DEVICES and not kernel.label:
            allowed = {
                constraint.name: bit_set(constraint.allowed_values.list.type)
                for constraint in kernel.constraint
                if constraint.allowed_values.list.type
            }
            yield kernel.op, DEVICES[kernel.device_type], allowed, kernel.host_memory_arg


@functools.cache
def code(path):
    return COMMENT.sub(lambda match: match[1] or " ", path.read_text())


def with_macros(root, text, seen):
    """Replaces each include with the directives of the header, if it may register kernels."""

    def directives(match):
        name = match[1]
        is_wanted = name.startswith("tensorflow/core/kernels") or "register_types" in name
        if name in seen or not is_wanted or not (root / name).is_file():
            return ""
        seen.add(name)
        return with_macros(root, "\n".join(DIRECTIVE.findall(code(root / name))), seen)

    return INCLUDE.sub(directives, text)


def data_type(spelling):
    if named := re.search(r"DT_\w+", spelling):
        return types_pb2.DataType.Value(named[0])
    name = re.sub(r"^(::)?(tensorflow::|Eigen::|tsl::)?|_t$", "", spelling.strip())
    return types_pb2.DataType.Value(f"DT_{CPP_SPELLINGS.get(name, name).upper()}")


def cuda_kernels(root):
    for path in sorted((root / "tensorflow/core/kernels").rglob("*.cc")):
        is_built = not path.name.endswith("_test.cc") and "mkl" not in path.parts
        if not (is_built and "REGISTER" in code(path) and re.search("GPU|DEFAULT", code(path))):
            continue
        text = subprocess.run(
            ["cpp", "-P", "-w", "-x", "c++", *CUDA_BUILD],
            input=with_macros(root, code(path), set()),
            capture_output=True,
            text=True,
        ).stdout
        for call in text.split("REGISTER_KERNEL_BUILDER")[1:]:
            call = re.sub(r'\s+|"\s*"', "", call.partition(";")[0])
            op = re.search(r'Name\("(\w+)"\)', call)
            device = re.search(r"DEVICE_(GPU|DEFAULT)", call)
            if op and device and ".Label(" not in call:
                try:
                    constraints = re.findall(r'TypeConstraint<(.*?)>\("(\w+)"\)', call)
                    allowed = {name: bit_set([data_type(type)]) for type, name in constraints}
                except ValueError as fault:
                    print(f"skipped a kernel of {op[1]}: {fault}", file=sys.stderr)
                    continue
                yield op[1], device[1], allowed, re.findall(r'HostMemory\("(\w+)"\)', call)


def merged(found):
    """Joins the kernels that differ only in the types of one attribute."""
    for name in sorted({name for allowed, _ in found for name in allowed}):
        groups = {}
        for allowed, host in found:
            key = (frozenset((k, v if k != name else 0) for k, v in allowed.items()), *host)
            joined, _ = groups.setdefault(key, (dict(allowed), host))
            if name in allowed:
                joined[name] |= allowed[name]
        found = list(groups.values())
    return sorted({json.dumps(kernel, sort_keys=True) for kernel in found})


def add_xla_facts(root, rows):
    folder = root / "tensorflow/compiler/tf2xla"
    for path in sorted([*folder.glob("*.cc"), *folder.glob("kernels/*.cc")]):
        if path.name.endswith("_test.cc"):
            continue
        for op, rest in re.findall(r'REGISTER_XLA_OP\(\s*Name\("(\w+)"\)([^;]*)', code(path)):
            if constant := re.findall(r'CompileTimeConstantInput\(\s*"(\w+)"', rest):
                rows[op]["constant_inputs"] = constant
            if "IsMetadataOp" in rest:
                rows[op]["reads_only_shape"] = True
    table = code(folder / "resource_operation_table.cc")
    for op, access, kind in re.findall(r'add\("(\w+)"\s*, k(\w+),\s*k(\w+)\)', table):
        rows[op] |= {"access": access, "resource": kind}


def main(root):
    by_device = defaultdict(list)
    for op, device, allowed, host in [*registered_kernels(), *cuda_kernels(root)]:
        by_device[op, device].append((allowed, sorted(set(host))))
    rows = defaultdict(dict)
    for (op, device), found in sorted(by_device.items()):
        rows[op].setdefault("kernels", {})[device] = list(map(json.loads, merged(found)))
    add_xla_facts(root, rows)
    TABLE.write_text(
        "".join(
            f"{op}\t{json.dumps(row, separators=(',', ':'))}\n"
            for op, row in sorted(rows.items())
            if row and op_def_registry.get(op)
        )
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
