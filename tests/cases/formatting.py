import numpy as np

from tests.support.case import floats, ints
from tests.support.text import float32, int32, int64, run_only, text

REALS = float32([0, -0.0, 1.5, -1234.5678, 1e-7, 3e20, np.inf, -np.inf, np.nan])
SAMPLES = text([["aé€😀", ""], ["\x01x\n", "\ufffd\ufeff"]])
BROKEN = text([b"a\xffb", b"\xe2\x82x", b"\xf0\x9f\x98", b"\xed\xa0\x80\xc0\xaf", b"\x02ok"])
CODES = int32([97, 0xE9, 0x1F600, 0xD800, -1, 0x110000, 0x20AC, 98])
BYTES = text([b"\x01\x02\x03\x04\x05\x06\x07\x3f", b"\x40\x00\x00\x3e\x00\x00\x00\x00"])


def decode(name, x, encoding="UTF-8", **attrs):
    return run_only("UnicodeDecodeWithOffsets", name, x, input_encoding=encoding, **attrs)


def transcode(name, x, source, target, **attrs):
    attrs |= {"input_encoding": source, "output_encoding": target}
    return run_only("UnicodeTranscode", name, x, **attrs)


def string_format(name, *inputs, **attrs):
    return run_only("StringFormat", name, list(inputs), template="<%s>" * len(inputs), **attrs)


CASES = [
    run_only("AsString", "integers", int64([[0, -5], [2**62, 17]])),
    run_only("AsString", "zero_filled", int32([3, -42]), width=5, fill="0"),
    run_only("AsString", "unsigned", np.array([3, 255], np.uint8), fill="+"),
    run_only("AsString", "booleans", np.array([True, False])),
    run_only("AsString", "reals", REALS),
    run_only("AsString", "rounded", REALS, precision=1, width=7, fill="0"),
    run_only("AsString", "scientific", REALS, scientific=True, fill="+"),
    run_only("AsString", "shortest", REALS, shortest=True, width=9, fill="-"),
    run_only("AsString", "half", np.float16(0.1)),
    run_only("AsString", "complex", np.complex64(1 - 2.5j), precision=2),
    run_only("AsString", "strings", text(["a", "long"]), width=3),
    run_only("StringToNumber", "reals", text(["1", " -2.5e1 ", "+.5", "inf", "NaN", "0x10", "3."])),
    run_only("StringToNumber", "int32", text([" 12", "-007", "+2147483647"]), out_type=np.int32),
    run_only("StringToNumber", "int64", text("-9007199254740993"), out_type=np.int64),
    run_only("StringToNumber", "double", text([["0.1"]]), out_type=np.float64),
    string_format("scalars", int32(3), float32(0.1), np.bool_(True), text("a\"é'\n\x01")),
    string_format("reals", REALS, np.float64(1 / 3), floats(3), summarize=-1),
    string_format("cut", ints(9), ints(5, 2, 7), text(["a", "b"]), summarize=2),
    string_format("empty", ints(0)),
    run_only("UnicodeDecode", "plain", SAMPLES, input_encoding="UTF-8"),
    run_only("UnicodeDecode", "empty", text([]), input_encoding="utf8", Tsplits=np.int32),
    run_only("UnicodeDecode", "ignored", BROKEN, input_encoding="UTF-8", errors="ignore"),
    decode("plain", SAMPLES),
    decode("replaced", BROKEN, replacement_char=63, replace_control_characters=True),
    decode("ignored", BROKEN, errors="ignore"),
    decode("utf_16", text(["a😀é".encode("utf-16-le"), b"a\0b"]), "UTF-16-LE"),
    decode("utf_32", text("a😀".encode("utf-32-be")), "UTF-32BE"),
    decode("ascii", BROKEN, "US-ASCII"),
    run_only("UnicodeEncode", "replaced", CODES, int64([0, 3, 3, 8]), output_encoding="UTF-8"),
    run_only(
        "UnicodeEncode",
        "ignored",
        CODES,
        int32([0, 8]),
        output_encoding="UTF-16-BE",
        errors="ignore",
    ),
    transcode("latin_1", BROKEN, "ISO-8859-1", "UTF-8"),
    transcode("repaired", BROKEN, "UTF-8", "UTF-32-BE", replace_control_characters=True),
    run_only("EncodeBase64", "bare", text(["", "a", "ab", b"\xfb\xff\xfe"])),
    run_only("EncodeBase64", "padded", text(["", "a", "ab"]), pad=True),
    run_only("DecodeBase64", "either", text(["", "YQ", "YQ==", "YWI=", "-__-"])),
    run_only("DecodeRaw", "bytes", BYTES, out_type=np.uint8),
    run_only("DecodeRaw", "floats", BYTES[0, ...], out_type=np.float32),
    run_only("DecodeRaw", "big_endian", BYTES, out_type=np.int16, little_endian=False),
    run_only("DecodeRaw", "complex", BYTES, out_type=np.complex64, little_endian=False),
    run_only("DecodeRaw", "empty_strings", text(["", ""]), out_type=np.int32),
    run_only("DecodePaddedRaw", "both", text(["abc", "abcdefgh"]), 6, out_type=np.int16),
    run_only(
        "DecodePaddedRaw", "big_endian", text(["abcde"]), 8, out_type=np.int32, little_endian=False
    ),
    run_only(
        "DecodeCSV",
        "defaults",
        text(['1,2.5,"a,""b"""', ",?,", '\n" 3",1e3, c', '4,,""', "5,6,x,\n"]),
        [int32([7]), float32(0.5), text(["none"])],
        na_value="?",
    ),
    run_only(
        "DecodeCSV",
        "selected",
        text([['a"|1|x|"y|', "b|2|z|"]]),
        [int64([]), text("-")],
        field_delim="|",
        use_quote_delim=False,
        select_cols=[1, 3],
    ),
]
