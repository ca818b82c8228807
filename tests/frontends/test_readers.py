"""Each way that TensorFlow stores a model, against the results that TensorFlow gave."""

import struct

import cramjam
import numpy as np
import pytest

import tflower
from tests import ROOT
from tests.support.graphs import FLOAT, GraphBuilder, recorded
from tests.support.running import assert_matches, run_litert
from tflower.formats import protos, sstable
from tflower.formats.graph_conventions import Edge
from tflower.frontends.tensorflow.importer import Contents, Entry, import_entries
from tflower.frontends.tensorflow.program import GraphWithLibrary
from tflower.ir.constants import Constant
from tflower.runtimes.numpy.session import Session

EXAMPLES = ROOT / "examples"
MODELS = """
    frozen.pb frozen.pbtxt frozen.pb.gz frozen.pbtxt.gz library.pb keras_frozen.pb tf1_reference
    tf1_resource tf1_sharded tf1_partitioned_reference tf1_partitioned_resource tf2 tf2_sliced
    keras2 keras3
""".split()


@pytest.mark.parametrize("name", MODELS)
def test_runs_and_converts_to_tensorflows_results(models, name):
    feeds, expected = recorded(models / name)
    model = tflower.load(models / name)
    assert_matches(model.run(feeds), expected)
    assert_matches(run_litert(tflower.convert(model, verify=False), feeds), expected)


def test_variables_of_every_kind(models):
    feeds, expected = recorded(models / "typed_variables")
    assert_matches(tflower.load(models / "typed_variables").run(feeds), expected, tolerance=0)


def test_tags_choose_the_graph_in_any_order(models):
    feeds, expected = recorded(models / "tf1_reference")
    model = tflower.load(models / "tf1_reference", tags=["serve", "gpu"])
    assert_matches(model.run(feeds), {"y": -expected["y"]})


def test_a_saved_model_as_text_and_by_its_file(models, copy_of):
    binary = copy_of("tf1_resource") / "saved_model.pb"
    binary.with_suffix(".pbtxt").write_text(str(protos.read("SavedModel", binary)))
    binary.unlink()
    feeds, expected = recorded(models / "tf1_resource")
    for path in (binary.parent, binary.with_suffix(".pbtxt")):
        assert_matches(tflower.load(path).run(feeds), expected)


def test_errors_show_the_python_lines_and_calls(models):
    with pytest.raises(tflower.Error) as failure:
        tflower.convert(models / "traced")
    [problem] = failure.value.diagnostics
    assert (problem.node, problem.signature) == ("digest", "serving_default")
    file, line = problem.call_stack[0].split(":")
    caller = next(step for step in problem.call_stack if "@" in step)
    assert file == "record_fixtures.py" and "serve" in caller
    assert int(line) < int(problem.call_stack[1].split(":")[1])


def constant_from(tmp_path, dtype, count, **fields):
    graph = GraphBuilder()
    tensor = {"dtype": protos.data_type_number(dtype), "tensor_shape": {"dim": [{"size": count}]}}
    graph.node("y", "Const", T=None, dtype=tensor["dtype"], value={"tensor": tensor | fields})
    return tflower.load(graph.save(tmp_path / "g.pb"), outputs=["y"]).run({})["y"].tolist()


def test_a_constant_s_strings_may_be_packed(tmp_path):
    """In `tensor_content`: all the lengths, then all the bytes."""
    packed = b"\x02\x00\xc8\x01" + b"a\0" + b"z" * 200
    found = constant_from(tmp_path, "DT_STRING", 3, tensor_content=packed)
    assert found == [b"a\0", b"", b"z" * 200]
    with pytest.raises(tflower.Error, match="has 205 bytes"):
        constant_from(tmp_path, "DT_STRING", 3, tensor_content=packed[:-1])


def test_listed_integers_keep_all_64_bits(tmp_path):
    listed = [2**53 + 1, 2**64 - 3]
    assert constant_from(tmp_path, "DT_UINT64", 2, uint64_val=listed) == listed


@pytest.mark.parametrize(
    ("listed", "expected"), [([], [0, 0, 0]), ([5], [5, 5, 5]), ([1, 2], [1, 2, 2])]
)
def test_a_constant_may_list_fewer_elements_than_it_has(tmp_path, listed, expected):
    graph = GraphBuilder()
    tensor = {"dtype": FLOAT, "tensor_shape": {"dim": [{"size": 3}]}, "float_val": listed}
    graph.node("y", "Const", T=None, dtype=FLOAT, value={"tensor": tensor})
    assert (
        tflower.load(graph.save(tmp_path / "g.pb"), outputs=["y"]).run({})["y"].tolist() == expected
    )


@pytest.mark.parametrize(("kind", "expected"), [("Mul", 12), ("Div", 0.75), ("Max", 4), ("Min", 3)])
def test_a_reference_variable_takes_any_scatter(kind, expected):
    graph = GraphBuilder()
    shape = {"shape": {"dim": [{"size": 1}]}}
    graph.node("v", "VariableV2", T=None, dtype=1, shape=shape)
    at, by = graph.const("at", [0], np.int32), graph.const("by", [4])
    graph.node("y", f"Scatter{kind}", "v", at, by, Tindices=3)
    entry = Entry("main", {}, {"y": Edge("y", 0)})
    three = Contents(Constant.of(np.float32([3])))
    module = import_entries(GraphWithLibrary(graph.proto), [entry], lambda node: three)
    assert Session(module).run("main", {})["y"] == [expected]


def test_a_table_with_no_types_is_named(tmp_path):
    graph = GraphBuilder()
    keys = graph.const("keys", [1], np.int64)
    table, ends = graph.node("table", "HashTableV2", T=None), {"T": None, "Tin": 9, "Tout": 9}
    graph.node("fill", "LookupTableImportV2", table, keys, keys, **ends)
    graph.node("y", "LookupTableSizeV2", table, T=None)
    with pytest.raises(tflower.Error, match=r"bad-graph.*'table'.*value_dtype"):
        tflower.load(graph.save(tmp_path / "graph.pb"), outputs=["y"]).run({})


HUGE = {"dim": [{"size": 2**31 - 1}]}


@pytest.mark.parametrize(
    "add",
    [
        lambda graph: graph.node("y", "Unpack", "x", num={"i": 2**31 - 1}),
        lambda graph: graph.node("y", "Neg", graph.node("odd", "Unheard", "x") + ":2000000000"),
        *(
            lambda graph, tensor=tensor: graph.node(
                "y", "Const", T=None, dtype=tensor["dtype"], value={"tensor": tensor}
            )
            for tensor in (
                {"dtype": 1, "tensor_shape": HUGE, "float_val": [1, 2]},
                {"dtype": 7, "tensor_shape": HUGE, "string_val": [b"a"]},
            )
        ),
    ],
)
def test_a_small_node_that_asks_for_gigabytes_is_refused(tmp_path, add):
    graph = GraphBuilder()
    graph.input("x", None)
    add(graph)
    with pytest.raises(tflower.Error, match="too-large"):
        tflower.translate("graphdef-to-mlir", graph.save(tmp_path / "graph.pb"))


def test_nodes_may_come_in_any_order(models, tmp_path):
    graph_def = protos.read("GraphDef", models / "frozen.pb")
    graph_def.node.reverse()
    (tmp_path / "g.pb").write_bytes(graph_def.SerializeToString())
    feeds, expected = recorded(models / "frozen.pb")
    assert_matches(tflower.load(tmp_path / "g.pb").run(feeds), expected)


def varints(*numbers):
    return b"".join(map(sstable.varint, numbers))


def snappy_block(*entries):
    """An entry is the length that its key shares with the last, the rest of it, and its value."""
    body = (varints(shared, len(key), len(value)) + key + value for shared, key, value in entries)
    return bytes(cramjam.snappy.compress_raw(b"".join(body) + struct.pack("<II", 0, 1)))


def snappy_table(block, times=1):
    def checked(block):
        return block + b"\x01" + struct.pack("<I", sstable.masked_crc([block, b"\x01"]))

    index = snappy_block(*[(0, b"l", varints(0, len(block)))] * times)
    footer = varints(0, 0, len(block) + 5, len(index)).ljust(40, b"\0")
    return checked(block) + checked(index) + footer + struct.pack("<Q", 0xDB4775248B80FB57)


def test_an_index_with_snappy_blocks():
    block = snappy_block((0, b"key", b"ab" * 50), (2, b"n", b"c"))
    assert sstable.read_table(snappy_table(block)) == {b"key": b"ab" * 50, b"ken": b"c"}


@pytest.mark.parametrize(
    ("block", "times", "cause"),
    [
        (snappy_block((0, b"key", b"")), 2, "overlap"),
        (snappy_block((0, b"k" * 9000, b""), *[(9000, b"", b"")] * 9000), 1, "keys are far larger"),
        (varints(2**32 - 1) + bytes(8), 1, "impossible size"),
    ],
    ids=["repeated", "prefixes", "length"],
)
def test_a_small_index_cannot_cost_much(block, times, cause):
    with pytest.raises(ValueError, match=cause):
        sstable.read_table(snappy_table(block, times))


def test_the_example_reads_its_held_out_digits():
    converted = tflower.convert(EXAMPLES / "digits", verify_inputs=EXAMPLES / "digits_inputs.npz")
    assert converted.report["verification"]["status"] == "verified"
    with np.load(EXAMPLES / "digits_inputs.npz") as feeds:
        read = run_litert(converted, feeds)["digit"]
    with np.load(EXAMPLES / "digits_labels.npz") as labels:
        assert np.mean(read == labels["digit"]) > 0.95


def test_nodes_that_are_alike_keep_their_own_attributes(tmp_path):
    graph = GraphBuilder()
    x = graph.input("x", [1])
    for index, alpha in enumerate([0.5, 0.25, 0.5]):
        x = graph.node(f"leak{index}", "LeakyRelu", x, alpha={"f": alpha})
    model = tflower.load(graph.save(tmp_path / "model.pb"))
    assert model.run({"x": np.float32([-16])})["leak2"] == -1
