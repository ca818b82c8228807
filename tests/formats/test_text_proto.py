"""Reading protobuf's text format, beside the library's own reader."""

import pytest
from google.protobuf import text_format

from tflower.formats import protos
from tflower.ir.diagnostics import Error

TEXTS = [
    ("GraphDef", ""),
    ("GraphDef", 'node: < name: "a" # }\n input: ["b", \'c\'], >; node [{op: "A"}, {}] # end'),
    ("NodeDef", r"""name: "a#b" 'c"' "\u00e9é" attr { key: "k" value { s: "\1\x7\xff\n\\" } }"""),
    ("AttrValue", "list { i: [] i: -9223372036854775808 i: 0x1F i: 017 b: [t, False, 1] }"),
    ("AttrValue", "list { f: [1e39, -inf, .5f, 1E-3, -0.0, 3] type: [DT_HALF, 3] }"),
    ("TensorProto", "double_val: 0.1 uint64_val: 18446744073709551615 int_val: -1 uint32_val: 7"),
    ("StructuredValue", "int64_value: -3"),
    ("GraphDebugInfo", "traces_by_id { key: 9 value { frame_id: [1, 18446744073709551615] } }"),
    ("BundleEntryProto", "crc32c: 4294967295"),
]


@pytest.mark.parametrize(("name", "text"), TEXTS)
def test_reads_as_the_library_does(name, text):
    expected = text_format.Parse(text, protos.new(name))
    assert protos.to_bytes(protos.from_text(name, text, "text")) == protos.to_bytes(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('node {\n  nam: "a" }', "2:3: NodeDef has no field 'nam'"),
        ("node { name: a }", "expected a string"),
        ('node { name: "a }', "expected a string"),
        ('node { name: "a" name: "b" }', "already has its 'name'"),
        ("node { attr { value { i: 1 f: 1 } } }", "already has its 'value'"),
        ("node { attr { value { type: DT_NONE } } }", "DT_NONE"),
        ("versions { producer: 4294967296 }", "4294967296"),
        ("node {", "not the end"),
        ("node [{}", "not the end"),
        ("versions { bad_consumers: [1", "1:29"),
        ("node { >", "not '>'"),
        ("node: 1", "expected '{'"),
        ("}", "expected a field"),
        (r'node { name: "\377" }', "not a text GraphDef"),
        ("node { attr { value { " + "func { attr { value { " * 999, "not a text GraphDef"),
    ],
    ids=lambda text: text[:30],
)
def test_malformed_text(text, message):
    with pytest.raises(Error, match=message):
        protos.from_text("GraphDef", text, "text")
