"""Parsing and printing. The `.printed` files are TensorFlow's, from scripts/record_mlir.py."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import tflower.dialects  # noqa: F401
from tests import TESTS
from tflower import Error
from tflower.ir import types
from tflower.ir.attributes import ShapeAttr, SymbolRef, TypedInt, attribute_key
from tflower.ir.constants import Constant
from tflower.ir.core import Block, Op
from tflower.ir.dims import from_sizes
from tflower.ir.literals import format_float, quote, to_bytes, unquote
from tflower.ir.literals import to_text as as_text
from tflower.ir.locations import UNKNOWN, CallSiteLoc, FileLoc, FusedLoc, NameLoc
from tflower.ir.symbols import functions, new_function, new_module
from tflower.ir.text.parser import parse
from tflower.ir.text.printer import to_text
from tflower.ir.types import TensorType
from tflower.ir.verifier import verify

SNIPPETS = sorted((TESTS / "fixtures/mlir").glob("*.mlir"))
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


@pytest.mark.parametrize("path", SNIPPETS, ids=lambda path: path.stem)
def test_prints_as_tensorflow_does(path):
    printed = path.with_suffix(".printed").read_text("utf-8")
    module = parse(path.read_text("utf-8"))
    verify(module)
    assert to_text(module) == printed
    assert to_text(parse(printed)) == printed
    assert to_text(parse(to_text(module, generic=True, locations=True))) == printed


@pytest.mark.parametrize("path", SNIPPETS, ids=lambda path: path.stem)
def test_text_cut_short_is_a_syntax_error(path):
    text = path.with_suffix(".printed").read_text("utf-8").rstrip()
    for end in range(1, len(text), 7):
        with pytest.raises(Error, match="mlir-syntax"):
            parse(text[:end])


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.float32(1), "1.000000e+00"),
        (np.float32(0.01), "0.00999999977"),
        (np.float32(-0.0), "-0.000000e+00"),
        (np.finfo(np.float32).max, "3.40282347E+38"),
        (np.float32(16777216), "0x4B800000"),
        (np.float32("inf"), "0x7F800000"),
        (np.float64(np.pi), "3.1415926535897931"),
    ],
)
def test_floats(value, text):
    assert format_float(value) == text


@seeded
@given(st.binary())
def test_any_bytes_survive_quoting(data):
    assert quote(data).isascii() and to_bytes(unquote(quote(data))) == data


def test_a_syntax_error_points_at_its_place():
    with pytest.raises(Error) as failure:
        parse('func.func @f() {\n  "tf.Neg"(%missing) : (tensor<f32>) -> ()\n}', "a.mlir")
    assert str(failure.value).splitlines() == [
        "error[mlir-syntax]: a.mlir:2:12: use of undeclared SSA value name",
        '    "tf.Neg"(%missing) : (tensor<f32>) -> ()',
        "             ^",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('%a = "t.a"() : () -> i1 %a = "t.a"() : () -> i1', "redefinition of SSA value"),
        ('%a = "t.a"() : () -> i1 "t.b"(%a) : (i8) -> ()', "expects different type"),
        ('%a = "t.a"() : () -> i1 "t.b"(%a#1) : (i1) -> ()', "invalid result number"),
        ('%a, %b = "t.a"() : () -> i1', "defines 1 results but was provided 2"),
        ('"t.a"() {a, a} : () -> ()', "duplicate key"),
        ('"t.a"() {a = 256 : i8} : () -> ()', "out of range"),
        ('"t.a"() {a = 1.5 : i32} : () -> ()', "not a valid i32"),
        ('"t.a"() {a = "\\q"} : () -> ()', "unknown escape"),
        ('"t.a"() {a = dense<[1, 2]> : tensor<3xi8>} : () -> ()', "do not match"),
        ('"t.a"() {a = dense<[[1], 2]> : tensor<2xi8>} : () -> ()', "ranks are not consistent"),
        ('"t.a"() {a = dense<1> : tensor<?xi8>} : () -> ()', "static shape"),
        ('"t.a"() : () -> !tf_type.thing', "unknown tf_type type"),
        ('"t.a"() : () -> tensor<!tf.string>', "is now !tf_type.string"),
        ('"t.a"() {a = #tf.shape<2>} : () -> ()', "is now #tf_type.shape"),
        ('"t.a"() {a = dense<[1.0, true]> : tensor<2xf32>} : () -> ()', "do not match"),
        ("tf.thing %a", "custom op 'tf.thing' is unknown"),
        pytest.param('"t.a"() {a = ' + "[" * 5000, "nested too deeply", id="deep"),
    ],
)
def test_malformed_text(text, message):
    with pytest.raises(Error, match=message):
        parse(text)


def test_ops_that_repeat_their_attributes_do_not_share_them():
    first, second = parse('"t.a"() {a = "}", b} : () -> ()\n' * 2).body
    third, fourth = parse('"t.a"() {a = 1} : () -> ()\n' * 2).body
    third.attrs["a"] = 2
    assert first.attrs == second.attrs and len(first.attrs) == 2 and fourth.attrs == {"a": 1}


def test_a_resource_is_read_from_the_end_of_the_file_unless_it_was_left_out():
    [op] = parse("""
        "t.a"() {a = dense_resource<w> : tensor<2xi16>,
                 b = dense_resource<__elided__> : tensor<9xf32>} : () -> ()
        {-# dialect_resources: { builtin: { w: "0x020000000700FFFF" } } #-}""").body
    assert op.attrs["a"].array().tolist() == [7, -1]
    assert "b = dense_resource<__elided__> : tensor<9xf32>" in to_text(op)


def function(body, arguments="%x: tensor<f32>, %p: tensor<i1>"):
    return f"func.func @f({arguments}) {{\n{body}\nreturn\n}}"


QUANTIZED = "tensor<!quant.uniform<i8:f32, 5.000000e-01>>"


@pytest.mark.parametrize(
    "line",
    [
        '"t.a"() {a = dense<[1, 2]> : vector<2xi32>} : () -> tuple<tensor<f32>, memref<2xi1>>',
        'tfl.control_node controls "tfl.abs"(%arg0) : (tensor<f32>) -> tensor<f32>',
        f"stablehlo.constant() <{{value = dense<3> : tensor<i8>}}> : () -> {QUANTIZED}",
        f"stablehlo.uniform_quantize %arg0 : (tensor<f32>) -> {QUANTIZED}",
    ],
)
def test_forms_that_print_as_they_were_written(line):
    verify(module := parse(function(line, "%arg0: tensor<f32>")))
    assert line in to_text(module)


@pytest.mark.parametrize(
    ("line", "printed"),
    [
        ("stablehlo.optimization_barrier %x : tensor<f32>", "(tensor<f32>) -> tensor<f32>"),
        ("stablehlo.dot %x, %x : (tensor<f32>, tensor<f32>) -> tensor<f32>", "%arg0) : ("),
        ('stablehlo.composite "a.b" %x {decomposition = @f} : (tensor<f32>) -> ()', 'name = "a.b"'),
        ('"t.a"() : () -> !quant.uniform<ui16:f32, 2.0:7>', "<u16:f32, 2.000000e+00:7>"),
    ],
)
def test_forms_that_print_in_another_way(line, printed):
    assert printed in to_text(parse(function(line)))


YIELD = '{ "tf.Yield"() : () -> () }'


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('"tf.LegacyCall"() {f = @g} : () -> ()', "undefined function: @g"),
        ("func.call @f(%x) : (tensor<f32>) -> ()", r"inputs \(size = 2\) should have"),
        ('"tf.If"(%p) {is_stateless = true} : (tensor<i1>) -> ()', "attribute 'then_branch'"),
        (f'"tf.IfRegion"(%p) ({YIELD}) : (tensor<i1>) -> ()', "expected 2 regions"),
        (f'"tf.IfRegion"(%p) ({YIELD}, {YIELD}) : (tensor<i1>) -> tensor<i1>', "branch #0 results"),
        (f'"tf.WhileRegion"() ({YIELD}, {YIELD}) : () -> ()', "condition should yield"),
        ('"tfl.if"(%p) ({ "tf.NoOp"() : () -> () }) : (tensor<i1>) -> ()', "no terminator"),
        ('"tf.Cast"(%x) {Truncate = "false"} : (tensor<f32>) -> tensor<f16>', "bool attribute"),
    ],
)
def test_the_verifier_refuses_what_no_pass_could_read(line, message):
    with pytest.raises(Error, match=message):
        verify(parse(function(line)))


TEXTS = st.binary(max_size=6).map(as_text) | st.text(max_size=6)
NAMES = TEXTS.filter(bool)
SHAPES = st.none() | st.lists(st.none() | st.integers(0, 9), max_size=3).map(from_sizes)
TYPES = st.builds(TensorType, SHAPES, st.sampled_from([types.f32, types.i1, types.string]))
CONSTANTS = arrays.arrays(
    st.sampled_from("bool int8 uint8 int64 uint64 float16 float32 float64 complex64".split()),
    arrays.array_shapes(min_dims=0, min_side=0, max_side=6),
).map(Constant.of)
ATTRIBUTES = st.recursive(
    st.one_of(
        CONSTANTS,
        TEXTS,
        TYPES,
        st.booleans(),
        st.integers(-(2**63), 2**63 - 1),
        st.floats(width=32, allow_nan=False),
        st.builds(TypedInt, st.integers(-128, 127), st.just(types.i8)),
        st.builds(ShapeAttr, SHAPES),
        st.builds(SymbolRef, NAMES, st.just(())),
    ),
    lambda inner: (
        st.lists(inner, max_size=3).map(tuple) | st.dictionaries(NAMES, inner, max_size=3)
    ),
    max_leaves=4,
)
LOCATIONS = st.recursive(
    st.just(UNKNOWN) | st.builds(FileLoc, TEXTS, st.integers(0, 99), st.integers(0, 99)),
    lambda inner: st.one_of(
        st.builds(NameLoc, TEXTS, st.none() | inner),
        st.builds(CallSiteLoc, inner, inner),
        st.builds(FusedLoc, st.tuples(inner, inner), st.none()),
    ),
    max_leaves=3,
)
OPS = st.tuples(st.lists(st.integers(0, 20)), st.lists(TYPES, max_size=3), ATTRIBUTES, LOCATIONS)


@seeded
@given(st.lists(OPS, min_size=1, max_size=4), TYPES, st.booleans())
def test_what_is_printed_parses_to_the_same_module(descriptions, argument_type, generic):
    body, module = Block([argument_type]), new_module()
    values = list(body.arguments)
    for picks, result_types, attribute, location in descriptions:
        operands = [values[pick % len(values)] for pick in picks]
        op = Op("test.op", operands, result_types, {"a": attribute}, (), location)
        values += body.insert(op).results
    module.body.insert(new_function("main", body, values[-2:]))
    text = to_text(module, generic=generic, locations=True)
    copy = parse(text)
    assert to_text(copy, generic=generic, locations=True) == text
    for ours, theirs in zip(body, functions(copy)[0].body, strict=True):
        assert attribute_key(ours.attrs) == attribute_key(theirs.attrs)
        assert ours.location == theirs.location
