"""A .tflite file as C source, with what firmware needs to run it. It is C11 and C++11."""

from __future__ import annotations

import re
import string
from collections.abc import Iterable, Iterator
from pathlib import Path

from tflower.conversion.reports import Signature, TfliteReport

HEADER = ".h"
_BYTES_PER_LINE = 16
_HEX = [f"0x{byte:02x}," for byte in range(256)]
_INERT = frozenset(f"{string.ascii_letters}{string.digits} _-.,:/".encode())
_ALIGNAS = ("#ifndef __cplusplus", "#include <stdalign.h>", "#endif", "")


def write(file: Path, lines: Iterable[str]) -> None:
    with file.open("w", encoding="ascii") as stream:
        stream.writelines(f"{line}\n" for line in lines)


def symbol_for(name: str) -> str:
    symbol = re.sub(r"[\W_]+", "_", name, flags=re.ASCII).strip("_")
    return symbol if symbol[:1].isalpha() else f"model_{symbol}".rstrip("_")


def header(symbol: str, report: TfliteReport, model: bytes | None) -> Iterator[str]:
    """With no `model`, it only declares what `source` defines."""
    profile, prefix = report["profile"], symbol.upper()
    arena, methods = profile["arena"], profile["register"]
    once = "" if model is None else " Include it in one source file."
    yield from (f"// A model for LiteRT for Microcontrollers.{once}", "#pragma once", "")
    how = "Measured with" if arena["is_measured"] else "An estimate for"
    yield f"// {how} the reference kernels and 64-bit pointers. Align the arena to 16 bytes."
    yield f"#define {prefix}_ARENA_SIZE {arena['size']}"
    yield f"#define {prefix}_VARIABLE_COUNT {profile['variables']}"
    yield from (f"#define {prefix}_OP_COUNT {len(methods)}", "")
    yield from _interface(prefix, next(iter(report["signatures"].values())))
    yield "#ifdef __cplusplus"
    yield f"// Takes a tflite::MicroMutableOpResolver<{prefix}_OP_COUNT>."
    yield "template <typename Resolver>"
    yield f"bool {symbol}_register_ops(Resolver&{' resolver' * bool(methods)}) {{"
    yield from (f"  if (resolver.{method}() != 0) return false;" for method in methods)
    yield from ("  return true;", "}", "#endif", "")
    yield from _ALIGNAS
    yield from _declarations(symbol) if model is None else _definitions(symbol, model, "static ")


def source(symbol: str, model: bytes) -> Iterator[str]:
    yield from ("// A model for LiteRT for Microcontrollers.", *_ALIGNAS)
    yield from (*_declarations(symbol), "")
    yield from _definitions(symbol, model, "")


def _interface(prefix: str, signature: Signature) -> Iterator[str]:
    for side, tensors in (("INPUT", signature["inputs"]), ("OUTPUT", signature["outputs"])):
        for index, (name, tensor) in enumerate(tensors.items()):
            macro = f"#define {prefix}_{side}_{index}"
            yield f"// {tensor['dtype']} {tensor['shape']}"
            yield f"{macro}_NAME {_literal(name)}"
            if "scale" in tensor:
                yield f"{macro}_SCALE {tensor['scale']:.8e}f"
                yield f"{macro}_ZERO_POINT ({tensor['zero_point']})"
            yield ""


def _literal(text: str) -> str:
    """No name can end the string, start a trigraph or join two lines."""
    encoded = text.encode(errors="replace")
    return '"' + "".join(chr(x) if x in _INERT else f"\\{x:03o}" for x in encoded) + '"'


def _declarations(symbol: str) -> Iterator[str]:
    yield from ("#ifdef __cplusplus", 'extern "C" {', "#endif")
    yield f"extern const unsigned long {symbol}_tflite_size;"
    yield f"alignas(16) extern const unsigned char {symbol}_tflite[];"
    yield from ("#ifdef __cplusplus", "}", "#endif")


def _definitions(symbol: str, model: bytes, storage: str) -> Iterator[str]:
    yield f"{storage}const unsigned long {symbol}_tflite_size = {len(model)};"
    yield f"alignas(16) {storage}const unsigned char {symbol}_tflite[] = {{"
    for start in range(0, len(model), _BYTES_PER_LINE):
        yield "  " + " ".join(map(_HEX.__getitem__, model[start : start + _BYTES_PER_LINE]))
    yield "};"
