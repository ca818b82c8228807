"""Reading .tflite files, running them on the interpreter, and writing them back."""

import io
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import tflower
from tests import ROOT
from tests.support.case import FAMILIES, cases_of
from tests.support.running import assert_matches
from tests.support.tflite_files import (
    from_text,
    meaning,
    op_codes,
    pack,
    random_feed,
    run,
    through_text,
    unpack,
)
from tests.support.tflite_graphs import with_options
from tflower.backends.tflite.writer import write
from tflower.dialects import tfl
from tflower.formats import flatbuffer, flatbuffer_reader
from tflower.frontends.tflite.raising import raised
from tflower.frontends.tflite.reader import read
from tflower.frontends.tflite.source import TfliteFile
from tflower.runtimes.numpy.session import Session
from tflower.tfcompat.translate.writable import make_writable

DIGITS = ROOT / "examples/digits"
# The interpreter computes in float what a quantized kernel computes in integers.
TOLERANCES = {
    **dict.fromkeys(["float", "float16", "lstm", "gru", "sparse", "assorted", "counter"], 1e-5),
    "dynamic": 2e-2,
    "int16": 2e-3,
}
WITH_INTEGER_OUTPUTS = ["int8", "uint8_interface"]
RECORDED = [*TOLERANCES, *WITH_INTEGER_OUTPUTS, "flex"]


def flatbuffer_to_module(data, name):
    return read(io.BytesIO(data), name)


def module_to_flatbuffer(module):
    make_writable(module)
    write(module, stream := io.BytesIO())
    return stream.getvalue()


@pytest.fixture
def recorded(models):
    return lambda name: (models / f"{name}.tflite").read_bytes()


@pytest.fixture
def load(tmp_path):
    def load(data, **selection):
        (path := tmp_path / f"{hash(data):x}.tflite").write_bytes(data)
        return tflower.load(path, **selection)

    return load


def written_back(data):
    return module_to_flatbuffer(flatbuffer_to_module(data, "test"))


@pytest.mark.parametrize("name", RECORDED)
def test_tensorflows_files_survive_mlir_text(recorded, name):
    assert meaning(through_text(recorded(name))) == meaning(recorded(name))


@pytest.mark.parametrize("name", TOLERANCES)
def test_interpreter_matches_litert_call_after_call(recorded, load, name):
    data = recorded(name)
    model, feeds = load(data), [random_feed(data, seed) for seed in range(3)]
    for feed, expected in zip(feeds, run(data, *feeds), strict=True):
        assert_matches(model.run(feed), expected, TOLERANCES[name])


@pytest.mark.parametrize("name", WITH_INTEGER_OUTPUTS)
def test_each_quantized_op_is_within_a_step(recorded, name):
    """Each op is given LiteRT's own inputs: over a whole model, even its kernels drift apart."""
    feed, module = random_feed(data := recorded(name)), flatbuffer_to_module(recorded(name), name)
    litert = Interpreter(
        model_content=data,
        experimental_preserve_all_tensors=True,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    litert.get_signature_runner()(**feed)
    twin, counterparts = raised(module)
    results = (
        x for op in module.walk() if op.operands for x in op.results if x.dtype.name != "i32"
    )
    expected = {counterparts[x]: litert.get_tensor(tfl.record_of(x)["index"]) for x in results}
    steps = []

    def observe(op, location, found):
        if op.results and (wanted := expected.get(op.results[0])) is not None:
            assert found[0].dtype == wanted.dtype
            steps.append(np.abs(found[0].astype(int) - wanted).max())
            return [wanted]
        return None

    Session(twin).run("serving_default", feed, observe)
    assert len(steps) > 10 and max(steps) <= 1


def test_flex_ops_run_on_the_interpreter(recorded, load):
    assert "CUSTOM" in op_codes(recorded("flex"))
    found = load(recorded("flex")).run({"x": np.float32([0, 1, -1])})
    assert_matches(found, {"y": np.float32([-0.8427008, 0, 0.8427008])})


CASES = [case for family in FAMILIES for case in cases_of(family)[3::16] if case.converts]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_our_files_read_run_and_write_back(load, tmp_path, case):
    (path := tmp_path / "graph.pb").write_bytes(case.graph)
    shapes = case.shapes or [value.shape for value in case.feeds.values()]
    inputs = dict(zip(case.feeds, shapes, strict=True))
    source = tflower.load(path, inputs=inputs, outputs=list(case.expected))
    data = bytes(tflower.convert(source, verify=False, allow_float32=case.allow_float32))
    assert_matches(load(data).run(case.feeds), case.expected, case.tolerance)
    assert meaning(written_back(data)) == meaning(data)


def _tensor(name, shape, type=0, **fields):
    return schema.TensorT(shape, type, name=name, hasRank=True, **fields)


def _one_op(code, tensors, inputs, buffers=(), **fields):
    """Its first tensor is the input, and its last the output. It has no signature."""
    number, last = getattr(schema.BuiltinOperator, code), [len(tensors) - 1]
    operator = schema.OperatorT(0, inputs, last, **fields)
    stored = [schema.BufferT(np.frombuffer(np.asarray(x).tobytes(), np.uint8)) for x in buffers]
    return schema.ModelT(
        3,
        [schema.OperatorCodeT(min(number, 127), builtinCode=number)],
        [schema.SubGraphT(tensors, [0], last, [operator], "main")],
        "by hand",
        [schema.BufferT(), *stored],
    )


def _relu():
    return _one_op("RELU", [_tensor("x", [2]), _tensor("y", [2])], [0])


def test_what_we_have_no_rule_for_is_kept(load):
    options = schema.StablehloCustomCallOptionsT("mine", True, "config", 1, [], [0, 255])
    model = _one_op(
        "STABLEHLO_CUSTOM_CALL",
        [
            _tensor("x", [7], shapeSignature=[-1]),
            _tensor("unused", [1], 14, variantTensors=[schema.VariantSubTypeT([2], 2, True)]),
            _tensor("outside", [], externalBuffer=5),
            _tensor("y", [7], quantization=schema.QuantizationParametersT([-1.5], [2.0])),
        ],
        [0, 2],
        intermediates=[1],
        mutatingVariableInputs=[False, True],
        debugMetadataIndex=3,
        **with_options(options),
    )
    model.operatorCodes[0].version = 9
    model.subgraphs.append(_relu().subgraphs[0])
    model.externalBufferGroups = [schema.ExternalBufferGroupT("weights")]
    model.externalBuffers = [schema.ExternalBufferT(5, 0, 16, 4, "raw")]
    model.subgraphs[1].operators[0] = schema.OperatorT(1, [0], [1], customOptions=[0, 255, 34])
    model.operatorCodes.append(schema.OperatorCodeT(32, 'My"Op', builtinCode=32))
    assert meaning(through_text(pack(model))) == meaning(pack(model))
    with pytest.raises(tflower.Error, match=r"tfl\.stablehlo_custom_call is not implemented"):
        load(pack(model)).run({"x": np.zeros(7, np.float32)})


def test_four_bit_weights_and_scales_per_channel(load):
    scheme = schema.QuantizationParametersT(scale=[0.5, 2.0], zeroPoint=[0, 0])
    table = _tensor("table", [2, 2], 17, buffer=1, quantization=scheme)
    tensors = [_tensor("ids", [2], 2), table, _tensor("rows", [2, 2])]
    data = pack(_one_op("EMBEDDING_LOOKUP", tensors, [0, 1], [np.uint8([0x78, 0x3F])]))
    found = load(data).run({"ids": np.int32([1, 0])})
    assert found["rows"].tolist() == [[-2, 6], [-4, 3.5]]
    assert meaning(through_text(data)) == meaning(data)


def test_old_files_have_no_signatures_ranks_or_shape_operands(load):
    tensors = [schema.TensorT([2, 3], name="x"), schema.TensorT([], name="y")]
    model = _one_op("RESHAPE", tensors, [0], **with_options(schema.ReshapeOptionsT([3, 2])))
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert_matches(load(pack(model)).run({"x": x}), {"y": x.reshape(3, 2)})
    assert meaning(through_text(pack(model))) == meaning(pack(model))


def test_buffers_outside_the_flatbuffer_and_appended_files(recorded):
    stream = io.BytesIO()
    flatbuffer.write(flatbuffer_reader.read(io.BytesIO(recorded("float"))), stream, 0)
    assert any(buffer.offset for buffer in unpack(stream.getvalue()).buffers)
    with zipfile.ZipFile(stream, "a") as archive:
        archive.writestr("labels.txt", b"cat\ndog\xff")
    again = through_text(stream.getvalue())
    assert meaning(again) == meaning(recorded("float"))
    assert zipfile.ZipFile(io.BytesIO(again)).read("labels.txt") == b"cat\ndog\xff"


def test_an_appended_file_that_cannot_be_unpacked_within_bounds(recorded):
    with zipfile.ZipFile(stream := io.BytesIO(recorded("float")), "a") as archive:
        archive.writestr("labels.txt", b"cat", zipfile.ZIP_BZIP2)
    with pytest.raises(flatbuffer_reader.Damaged, match="neither stored nor deflated"):
        flatbuffer_reader.read(io.BytesIO(stream.getvalue()))


def _looping(model):
    options = with_options(schema.WhileOptionsT(0, 0))
    model.operatorCodes[0].builtinCode = model.operatorCodes[0].deprecatedBuiltinCode = 119
    model.subgraphs[0].operators[0] = schema.OperatorT(0, [0], [1], **options)


def _with_too_little_data(model):
    model.buffers.append(schema.BufferT([1, 2, 3]))
    model.subgraphs[0].tensors[0].buffer, model.subgraphs[0].inputs = 1, []


def _with_stray_signature(model):
    model.signatureDefs = [schema.SignatureDefT([schema.TensorMapT("x", 1)], [], "key")]


DAMAGE = {
    "tensor 9": lambda m: setattr(m.subgraphs[0].operators[0], "inputs", [9]),
    "buffer 4": lambda m: setattr(m.subgraphs[0].tensors[0], "buffer", 4),
    "operator code 1": lambda m: setattr(m.subgraphs[0].operators[0], "opcodeIndex", 1),
    "BuiltinOperator 999": lambda m: setattr(m.operatorCodes[0], "builtinCode", 999),
    "impossible shape": lambda m: setattr(m.subgraphs[0].tensors[0], "shape", [-7]),
    "written twice": lambda m: setattr(m.subgraphs[0].operators[0], "outputs", [0]),
    "no subgraph": lambda m: setattr(m, "subgraphs", []),
    "past its end": lambda m: m.buffers.append(schema.BufferT(offset=64, size=1 << 40)),
    "runs itself": _looping,
    "wrong data": _with_too_little_data,
    "not those of its subgraph": _with_stray_signature,
}


@pytest.mark.parametrize("reason", DAMAGE)
def test_damage_is_named(load, reason):
    DAMAGE[reason](model := _relu())
    with pytest.raises(tflower.Error, match=rf"error\[bad-file\].*{reason}"):
        load(pack(model))


def test_parts_that_repeat_are_refused():
    builder = flatbuffer.flatbuffers.Builder()

    def many(offset):
        builder.StartVector(4, 3000, 4)
        for _ in range(3000):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    tensors = many(schema.TensorT().Pack(builder))
    schema.SubGraphStart(builder)
    schema.SubGraphAddTensors(builder, tensors)
    subgraphs = many(builder.EndObject())
    schema.ModelStart(builder)
    schema.ModelAddSubgraphs(builder, subgraphs)
    builder.Finish(builder.EndObject(), b"TFL3")
    with pytest.raises(tflower.Error, match="repeat"):
        flatbuffer_to_module(bytes(builder.Output()), "test")


@pytest.mark.parametrize("name", ["gru", "sparse", "counter", "flex"])
def test_random_damage_never_crashes(recorded, load, name):
    random, data, refused = np.random.default_rng(0), recorded(name), 0
    for _ in range(25):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[random.integers(8, len(data), 3)] = random.integers(0, 256, 3)
        try:
            load(damaged.tobytes()).inspect()
            through_text(damaged.tobytes())
        except tflower.Error as failure:
            assert failure.diagnostics[0].code != "internal-error", failure
            refused += 1
    assert refused
    with pytest.raises(tflower.Error, match="cut short"):
        load(data[: len(data) // 2])


def test_text_in_tensorflows_style_is_written():
    data = from_text("""
      func.func @main(%x: tensor<2xf32>) -> tensor<4xf32>
          attributes {tf.entry_function = {inputs = "in", outputs = "out"}} {
        %sizes = arith.constant dense<1> : tensor<1x2xi32>
        %y = "tfl.mirror_pad"(%x, %sizes) {mode = #tfl<mirror_pad_attr SYMMETRIC>}
          : (tensor<2xf32>, tensor<1x2xi32>) -> tensor<4xf32>
        return %y : tensor<4xf32>
      }""")
    assert run(data, {"in": np.float32([1, 2])})[0]["out"].tolist() == [1, 1, 2, 2]


def test_what_tensorflow_prints_beyond_the_options_is_dropped():
    data = from_text("""
      func.func @main(%x: tensor<*xf32>) -> tensor<*xf32> {
        %0 = tfl.squared_difference %x, %x {fused_activation_function = "NONE"} : tensor<*xf32>
        %1 = tfl.sub %0, %x {fused_activation_function = "NONE", volatile} : tensor<*xf32>
        %2 = "tfl.custom"(%1) ({}) {custom_code = "C", custom_option = #tfl<const_bytes : "ab">}
          : (tensor<*xf32>) -> tensor<*xf32>
        return %2 : tensor<*xf32>
      }""")
    assert op_codes(data) == ["SQUARED_DIFFERENCE", "SUB", "CUSTOM"]
    assert bytes(unpack(data).subgraphs[0].operators[2].customOptions) == b"ab"


def test_a_state_that_is_printed_as_zeros_lasts_between_calls():
    one = "tensor<1x1xf32>"
    data = from_text(f"""
      func.func @main(%x: {one}) -> {one} {{
        %w = arith.constant dense<1.0> : {one}
        %bias = arith.constant dense<0.0> : tensor<1xf32>
        %state = arith.constant dense<0.0> : {one}
        %y = "tfl.rnn"(%x, %w, %w, %bias, %state) {{fused_activation_function = "NONE"}}
          : ({one}, {one}, {one}, tensor<1xf32>, {one}) -> {one}
        return %y : {one}
      }}""")
    feed = {"input_0": np.float32([[2]])}
    assert [found["output_0"].item() for found in run(data, feed, feed)] == [2, 4]


@pytest.mark.parametrize("text", [b"word", b""])
def test_a_scalar_string_reaches_litert(tmp_path, text):
    (path := tmp_path / "model.tflite").write_bytes(
        from_text("""
          func.func @main(%x: tensor<!tf_type.string>) -> tensor<1x!tf_type.string> {
            %sizes = arith.constant dense<1> : tensor<1xi32>
            %y = "tfl.reshape"(%x, %sizes)
              : (tensor<!tf_type.string>, tensor<1xi32>) -> tensor<1x!tf_type.string>
            return %y : tensor<1x!tf_type.string>
          }""")
    )
    [found] = TfliteFile(path).reference().run([("main", {"input_0": np.array(text, object)})], 60)
    assert found["output_0"].tolist() == [text]


def test_tensors_of_unknown_rank_stay_in_float(load):
    data = from_text("""
      func.func @main(%x: tensor<2xf32>) -> tensor<*xf32> {
        %y = "tfl.tanh"(%x) : (tensor<2xf32>) -> tensor<*xf32>
        return %y : tensor<*xf32>
      }""")
    feeds = [{"input_0": np.float32([1, 2])}]
    result = tflower.convert(load(data), quantize="int8", calibration=feeds, verify=False)
    assert op_codes(bytes(result)) == ["TANH"]


def test_blockwise_scales_are_never_dropped():
    model = unpack(
        from_text("""
          func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
            %y = "tfl.tanh"(%x) : (tensor<2xf32>) -> tensor<2xf32>
            return %y : tensor<2xf32>
          }""")
    )
    tensors, scheme = model.subgraphs[0].tensors, schema.QuantizationParametersT()
    scheme.detailsType = schema.QuantizationDetails.BlockwiseQuantization
    scheme.details = schema.BlockwiseQuantizationT(len(tensors), -1, 2)
    tensors[0].quantization = scheme
    tensors.append(_tensor("scales", [1]))
    module = flatbuffer_to_module(pack(model), "test")
    assert len(unpack(module_to_flatbuffer(module)).subgraphs[0].tensors) == len(tensors)
    next(op for op in module.walk() if op.name == tfl.TENSOR).erase()
    with pytest.raises(tflower.Error, match="blockwise scales"):
        module_to_flatbuffer(module)


def test_app_metadata_lasts_while_the_interface_does(load):
    data = bytes(tflower.convert(DIGITS, verify=False, labels=list("0123456789")))

    def has_metadata(model, **settings):
        return "metadata" in meaning(bytes(tflower.convert(model, verify=False, **settings)))

    assert has_metadata(load(through_text(data)), quantize="dynamic")
    assert not has_metadata(load(data, outputs=["probabilities"]))


def test_text_that_cannot_be_stored_is_refused_all_at_once():
    with pytest.raises(tflower.Error) as refusal:
        from_text("""
          func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
            %0 = "tf.Erf"(%x) : (tensor<2xf32>) -> tensor<2xf32>
            %1 = "tfl.relu"(%0) {slope = 1.0 : f32} : (tensor<2xf32>) -> tensor<2xf32>
            %2 = tfl.add %1, %1 {fused_activation_function = "SWISH"} : tensor<2xf32>
            return %2 : tensor<2xf32>
          }""")
    *faults, summary = refusal.value.diagnostics
    assert [item.op for item in faults] == ["tf.Erf", "tfl.relu", "tfl.add"]
    assert "tf.Erf(tensor<2xf32>) -> (tensor<2xf32>)" in summary.message


def test_inspect_describes_the_file(cli, models):
    described = cli("inspect", models / "int8.tflite", "--json").json
    assert described["format"] == "TFLite" and described["ops"]["CONV_2D"] == 1
    assert described["signatures"]["serving_default"]["inputs"]["image"]["scale"] > 0
    assert "min_runtime_version" in described["file"]["metadata"]
    stated = meaning((models / "lstm.tflite").read_bytes())["metadata"][0]["buffer"]
    found = tflower.load(models / "lstm.tflite").inspect()["file"]["oldest_runtime"]
    assert found == stated.rstrip(b"\0").decode()
    assert "runs on the interpreter: yes" in cli("inspect", models / "int8.tflite").stdout


@pytest.mark.parametrize("step", ["NoOp", "Abort"])
def test_an_initializer_in_text_is_no_signature(tmp_path, step):
    (path := tmp_path / "model.mlir").write_text(f"""
      module attributes {{tf_saved_model.semantics}} {{
      "tf_saved_model.session_initializer"() {{initializers = [@init]}} : () -> ()
      func.func @init() attributes {{tf_saved_model.exported_names = ["init"]}} {{
        "tf.{step}"() : () -> ()
        return
      }}
      func.func @main() attributes {{tf_saved_model.exported_names = ["main"]}} {{ return }}
      }}
    """)
    if step == "NoOp":
        assert tflower.load(path).signatures == ["main"]
    else:
        with pytest.raises(tflower.Error, match="has an initializer"):
            tflower.load(path)


def _composites(depth, calls):
    """Each function runs the next `calls` times, and the last negates."""
    type = "(tensor<f32>) -> tensor<f32>"
    functions = []
    for level in range(depth + 1):
        step = f'"tfl.stablehlo_composite"(%vN) {{decomposition_subgraph_index = @f{level + 1}}}'
        steps = [step] * calls if level < depth else ['"tfl.neg"(%vN)']
        lines = [f"%v{i + 1} = {x.replace('%vN', f'%v{i}')} : {type}" for i, x in enumerate(steps)]
        head = f"func.func {'private' * bool(level)} @f{level}(%v0: tensor<f32>) -> tensor<f32>"
        functions += [head, "{", *lines, f"return %v{len(steps)} : tensor<f32> }}"]
    return from_text("\n".join(functions))


def test_a_composite_runs_its_decomposition_unless_that_explodes(load):
    data, feed = _composites(2, 3), {"input_0": np.float32(2)}
    assert load(data).run(feed)["output_0"] == -2
    assert meaning(through_text(data)) == meaning(data)
    with pytest.raises(tflower.Error, match="absurdly often"):
        load(_composites(24, 2)).run(feed)


def _recurrent(code, shapes, states, options):
    """`shapes` has each operand's, or None. Weights are random, and the states are variables."""
    random, tensors, buffers, inputs = np.random.default_rng(0), [], [], []
    for position, shape in enumerate(shapes):
        inputs.append(len(tensors) if shape else -1)
        if shape and position and position not in states:
            buffers.append(random.uniform(-1, 1, shape).astype(np.float32))
            tensors.append(_tensor(f"w{position}", shape, buffer=len(buffers)))
        elif shape:
            tensors.append(_tensor(f"t{position}", shape, isVariable=position in states))
    model = _one_op(code, [*tensors, _tensor("y", None)], inputs, buffers, **with_options(options))
    model.subgraphs[0].tensors[-1].hasRank = False
    sides = [schema.TensorMapT("x", 0)], [schema.TensorMapT("y", len(tensors))]
    model.signatureDefs = [schema.SignatureDefT(*sides, "serving_default")]
    return pack(model)


def _lstm_shapes(x, coupled):
    """Batch 2, 3 features, 4 cells and 5 outputs: peepholes, a projection and layer norms."""
    gates = lambda shape: [None if coupled else shape, *[shape] * 3]  # noqa: E731
    weights = [*gates([4, 3]), *gates([4, 5]), *gates([4])[:3], *gates([4]), [5, 4], [5]]
    return [x, *weights, [2, 5], [2, 4], *gates([4])]


RECURRENT = {
    "LSTM": (_lstm_shapes([2, 3], True), (18, 19), schema.LSTMOptionsT(4, 0.8, 0.9)),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (
        _lstm_shapes([2, 6, 3], False),
        (18, 19),
        schema.UnidirectionalSequenceLSTMOptionsT(4, 0.8),
    ),
    "SVDF": ([[2, 3], [6, 3], [6, 4], [3], [2, 24]], (4,), schema.SVDFOptionsT(2, 1)),
    "RNN": ([[2, 3], [4, 3], [4, 4], [4], [2, 4]], (4,), schema.RNNOptionsT(1)),
    "UNIDIRECTIONAL_SEQUENCE_RNN": (
        [[6, 2, 3], [4, 3], [4, 4], [4], [2, 4]],
        (4,),
        schema.SequenceRNNOptionsT(True, 4),
    ),
}


@pytest.mark.parametrize("code", RECURRENT)
def test_recurrent_kernels_call_after_call(load, code):
    data = _recurrent(code, *RECURRENT[code])
    model, feeds = load(data), [random_feed(data, seed) for seed in range(2)]
    for feed, expected in zip(feeds, run(data, *feeds), strict=True):
        assert_matches(model.run(feed), expected, 1e-4)
