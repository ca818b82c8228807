"""What a person sees of the page that `inspect --html` writes, and can do with it."""

import itertools

import numpy as np
import pytest
from selenium.webdriver import Keys

import tflower
from tests import ROOT
from tests.support import pages
from tests.support.graphs import INT32, GraphBuilder, chain
from tests.support.pages import MARKUP, RESULT, SOURCE, Page, overlap
from tests.support.quantized_graphs import feeds, model, normal
from tests.support.sampling import seed

QINT32, QUINT8 = 13, 12
CONVOLUTION = "sequential/conv2d_1/convolution"


@pytest.fixture(scope="session", params=["chromium", *["firefox"] * (seed() == "all")])
def browser(request):
    with pages.start(request.param) as driver:
        yield driver


@pytest.fixture
def opened(browser, tmp_path):
    """Writes a model's page, and opens it."""

    def open_page(source, fragment="", width=None, **settings):
        tflower.load(source).inspect(html=tmp_path / "page.html", **settings)
        return Page(browser, tmp_path / "page.html", fragment, width)

    return open_page


@pytest.fixture(scope="session")
def written(tmp_path_factory, models):
    """The pages that several tests use."""
    folder = tmp_path_factory.mktemp("pages")
    for source in (ROOT / "examples/digits", models / "stateful_lstm"):
        tflower.load(source).inspect(html=folder / f"{source.name}.html")
    return folder


@pytest.fixture
def digits(browser, written):
    return Page(browser, written / "digits.html")


@pytest.fixture
def lstm(browser, written):
    return Page(browser, written / "stateful_lstm.html")


def with_an_outlier(tf, x):
    """The layer after the outlier does not read its channel, so all its signal has been rounded."""
    weights = [normal(3, 3, 8, 8, seed=index) / 8 for index in range(4)]
    weights[1][1, 1, 0, 0], weights[2][:, :, 0] = 25 * 512, 0  # Equalization takes off the 512.
    y = tf.named("move").Transpose(x, [0, 2, 1, 3])
    for index, kernel in enumerate(weights):
        y = tf.Relu(tf.conv(f"conv{index}", y, kernel))
    return {"y": y}


def test_the_layer_that_loses_accuracy_is_ranked_first(opened, tmp_path):
    source = model(tmp_path, [1, 8, 8, 8], serving_default=with_an_outlier)
    page = opened(source, quantize="int8", calibration=feeds([1, 8, 8, 8], 4), max_error=100)
    ranking = [name.split()[0] for name in page.each("#panel button", "x.title")[2:6]]
    assert ranking[0] == "conv1" and sorted(ranking) == ["conv0", "conv1", "conv2", "conv3"]
    ratios = {x.split()[0]: text.split() for x, text in page.rows("Layers that add most noise")}
    assert float(ratios["conv2"][3]) < float(ratios["conv1"][3]), "more has gathered downstream"
    page.find("move")
    assert page.subject == "move" and not page.rows("Quantization")
    page.find("conv1")
    assert ["Signal to its own noise", f"{ratios['conv1'][0]} dB"] in page.rows("Quantization")


def test_a_layer_that_was_kept_precise_is_listed(opened, tmp_path):
    source = model(tmp_path, [1, 8, 8, 8], serving_default=with_an_outlier)
    page = opened(source, quantize="int8", calibration=feeds([1, 8, 8, 8], 4), max_error=0.012)
    assert "conv1" in [name for name, _ in page.rows("Kept precise, since they lose too much")]


def test_equal_nodes_stay_apart(opened, tmp_path):
    graph = GraphBuilder()
    x = graph.input("x", [2])
    graph.node("sum", "AddV2", graph.node("left", "Sin", x), graph.node("right", "Sin", x))
    page = opened(graph.save(tmp_path / "g.pb"))
    assert page.names(f"{SOURCE} .node") == ["x", "left", "right", "sum", "sum"]
    assert len(page.each(f"{SOURCE} .edge")) == 5
    page.click(page.item("left", RESULT))
    assert page.names(f"{SOURCE} .twin") == ["left", "right"]


def test_a_loop_has_a_condition_and_a_body(lstm):
    lstm.find("while/MatMul_1")
    assert "sequential/lstm/while/condition" in lstm.names(f"{SOURCE} .scope")
    assert "sequential/lstm/while/body" in lstm.names(f"{SOURCE} .scope.open")
    assert lstm.rows("Takes")[0] == ["0", "sequential/lstm/while/body/argument 4", "Argument"]
    assert lstm.each(f"{SOURCE} .edge.back")
    lstm.find("body/argument 4")
    first, later = lstm.rows("Takes")
    assert first[0] == "at first" and "while" not in first[1]
    assert later == ["after a step", "sequential/lstm/while/body/result 4", "Result"]


def test_an_edge_goes_on_inside_an_open_scope(digits):
    digits.find("normalization_1/batchnorm/mul_1")
    [card] = digits.boxes(f"{SOURCE} .node.selected")
    ends = [x["bottom"] for x in digits.boxes(f"{SOURCE} .edge.selected.arrow")]
    assert sum(abs(end - card["top"]) < 6 for end in ends) == 2


def test_a_loop_counts_each_step(lstm):
    lstm.find("while/MatMul_1")
    assert f"{4 * 2 * 2 * 3 * 12} FLOPs" in lstm.panel and ["Runs", "4 times"] in lstm.rows("Cost")


def test_quantized_ops_count(opened, tmp_path):
    graph, window = GraphBuilder(), {"list": {"i": [1, 1, 1, 1]}}
    x, kernel = graph.input("x", [1, 5, 5, 2], QUINT8), graph.input("k", [3, 3, 2, 4], QUINT8)
    limits = [graph.const("low", 0), graph.const("high", 1)] * 2
    types = {"T": None, "Tinput": QUINT8, "Tfilter": QUINT8, "out_type": QINT32}
    attrs = {"strides": window, "padding": {"s": b"VALID"}, **types}
    graph.node("conv", "QuantizedConv2D", x, kernel, *limits, **attrs)
    assert "1.3 kFLOPs" in opened(graph.save(tmp_path / "g.pb"), "find=conv").panel


def test_operands_and_results_are_numbered(opened, tmp_path):
    graph = GraphBuilder()
    axis, x = graph.const("axis", 0, np.int32), graph.input("x", [4])
    graph.node("halves", "Split", axis, x, num_split={"i": 2})
    graph.node("gap", "Sub", "halves:1", "halves:0")
    graph.node("all", "ConcatV2", "gap", x, "gap", axis, N={"i": 3}, Tidx=INT32)
    page = opened(graph.save(tmp_path / "g.pb"), "find=gap")
    assert page.rows("Takes") == [["0", "halves:1", "Split"], ["1", "halves:0", "Split"]]
    assert page.each(f"{SOURCE} .port") == [":1,:0"]
    assert sorted(page.each(f"{SOURCE} .operand")) == ["0,1", "0,2", "1", "1"]
    page.find("concat")
    assert [row[1] for row in page.rows("Takes")] == ["gap", "x", "gap", "axis"]


def test_nodes_with_one_name_in_two_functions_stay_apart(opened, tmp_path):
    def function(name, op):
        return f"""func.func private @{name}(%x: {tensor}) -> {tensor} {{
          %y = "tf.{op}"(%x) : ({tensor}) -> {tensor} loc(fused["{op}:", "step@{name}"])
          return %y : {tensor}
        }}"""

    def call(callee, x, name):
        return f""""tf.PartitionedCall"({x}) {{f = @{callee}}} : ({tensor}) -> {tensor}
          loc(fused["PartitionedCall:", "{name}"])"""

    tensor = "tensor<2x2xf32>"
    (path := tmp_path / "m.mlir").write_text(f"""func.func @main(%x: {tensor}) -> {tensor} {{
      %0 = {call("good", "%x", "PartitionedCall")}
      %1 = {call("bad", "%0", "PartitionedCall_1")}
      return %1 : {tensor}
    }} {function("good", "Sin")} {function("bad", "MatrixLogarithm")}""")
    page, reasons = opened(path), []
    assert page.names(f"{SOURCE} .node")[1:3] == ["PartitionedCall/step", "PartitionedCall_1/step"]
    for op, name in (("Sin", "good"), ("MatrixLogarithm", "bad")):
        page.find(op)
        assert f"In the function {name}" in page.panel
        assert ("has no TFLite builtin" in page.panel) == (name == "bad")
        reasons += [text for text in page.each("#panel p") if "In no XLA cluster" in text]
    assert len(set(reasons)) == 2


def test_a_loop_has_a_reason_for_its_cluster(lstm):
    lstm.find("sequential/lstm/while")
    assert lstm.each("#panel h2") == ["While"] and "In no XLA cluster: it runs as" in lstm.panel


def test_each_cluster_has_its_own_colour(opened, tmp_path):
    graph = GraphBuilder()
    last = graph.input("x", [2, 2])
    for index, op in enumerate(["Sin", "Cos", "Sin", "Cos", "MatrixLogarithm"] * 12):
        last = graph.node(f"n{index}", op, last)
    page = opened(graph.save(tmp_path / "g.pb"), "colour=cluster")
    assert len(set(page.each(f"{SOURCE} .node", "x.style.getPropertyValue('--tone')")) - {""}) == 12
    assert len(set(page.each(f"{SOURCE} .card", "getComputedStyle(x).fill"))) == 13


def test_an_input_without_a_shape_is_marked(opened, tmp_path):
    page = opened(chain(tmp_path / "g.pb", "Softmax", shape=None))
    assert "--input x=SHAPE" in page.panel
    assert page.names(f"{SOURCE} .node[style*='#ef4444']") == ["x"]


def test_a_fault_in_another_signature_is_shown(opened, tmp_path):
    def odd(tf, x):
        return {"y": tf.named("odd").MatrixLogarithm(x)}

    source = model(tmp_path, [2, 2], serving_default=lambda tf, x: {"y": tf.Sin(x)}, other=odd)
    assert opened(source).names(f"{SOURCE} .node[style*='#ef4444']") == ["odd"]
    page = opened(source, "signature=serving_default")
    assert "--signature serving_default" in page.panel
    page.click(page.each("#panel button[title=odd]", "x")[0])
    assert page.each("#signature", "x.value") == ["other"] and page.subject == "odd"


@pytest.mark.parametrize(
    ("op", "options", "status", "words"),
    [
        ("MatrixLogarithm", ["--quantize", "dynamic"], 1, "MatrixLogarithm has no TFLite builtin"),
        ("Sin", ["--quantize", "int8", "--calibration", "missing.npz"], 1, "missing.npz"),
    ],
)
def test_a_quantization_that_fails_has_a_page(browser, cli, tmp_path, op, options, status, words):
    source = chain(tmp_path / "g.pb", op, shape=(2, 2))
    outcome = cli("inspect", source, "--html", "page.html", *options)
    assert outcome.status == status and "wrote page.html" in outcome.stderr
    assert words in Page(browser, tmp_path / "page.html").panel


def test_a_click_inside_a_scope_keeps_the_picture(digits):
    digits.find("dense/Softmax")
    before, [card] = digits.in_view(".node"), digits.boxes(f"{SOURCE} .node.selected")
    digits.click_at(card["left"] - 6, card["top"] + 20)
    assert digits.in_view(".node") == before != []


def test_weights_are_found_by_their_variables(digits):
    digits.find("conv2d_1/kernel")
    assert digits.subject == CONVOLUTION
    digits.find("normalization_2/gamma")
    assert "sequential/batch_normalization_2/gamma" in [row[1] for row in digits.rows("Takes")]


def test_back_and_the_fragment_change_the_view(digits):
    digits.driver.get(f"{digits.address}#colour=flops&find=conv2d_1")
    assert digits.subject == CONVOLUTION and digits.each("#colour", "x.value") == ["flops"]
    digits.click(digits.item("sequential/re_lu/Relu"))
    address = digits.driver.current_url
    digits.driver.back()
    digits.wait_for(lambda: digits.subject == CONVOLUTION)
    digits.driver.get("about:blank")
    digits.driver.get(address)
    assert digits.subject == "sequential/re_lu/Relu"


def test_the_keyboard_walks_the_graph_and_the_lists(digits):
    digits.press("/", "convolution", Keys.DOWN, Keys.DOWN, Keys.ENTER)
    assert digits.subject == CONVOLUTION
    digits.press(Keys.DOWN)
    assert digits.each("#panel button:focus", "x.textContent.includes('CONV_2D')") == [True]
    digits.press(Keys.ESCAPE, "/", *[Keys.TAB] * 4, Keys.UP, Keys.SPACE)
    assert digits.subject == "sequential/re_lu/Relu"
    digits.press(Keys.END)
    assert digits.in_view(".item:focus") == ["probabilities"]


def test_titles_fit_their_cards(opened, tmp_path):
    graph = GraphBuilder()
    last = graph.input("x", [1000, 1000, 100, 100, 10])
    for name in ("W" * 60, f"{'M' * 40}/a", f"{'M' * 40}/b", "模型" * 30):
        last = graph.node(name, "MatrixLogarithm", last)
    page = opened(graph.save(tmp_path / "g.pb"))
    page.click(page.each("#collapse", "x")[0])
    boxes = "[...x.querySelectorAll('.card, text')].map((y) => y.getBoundingClientRect().toJSON())"
    for card, *texts in page.each(f"{SOURCE} .item", boxes):
        assert all(
            card["left"] < x["left"] and x["right"] < card["right"] for x in texts if x["width"]
        )
        assert not overlap(*texts[:2]) and not overlap(*texts[2:])


def test_groups_have_readable_names(opened, tmp_path):
    graph = GraphBuilder()
    last = graph.input("x", [2])
    for index in range(100):
        last = graph.node(f"jit(a/b)//a_rather_long_name_{index}", "Sin", last)
    page = opened(graph.save(tmp_path / "g.pb"))
    labels = page.each(f"{SOURCE} .scope > text:first-of-type")
    assert labels == ["▾ jit(a/b)", "▸ Part 1 of 3", "▸ Part 2 of 3", "▸ Part 3 of 3"]


def test_nothing_covers_the_graph_on_a_phone(browser, written):
    page = Page(browser, written / "digits.html", width=375)
    parts = page.boxes(f"{SOURCE}, #legend, nav, #panel, header")
    assert not any(itertools.starmap(overlap, itertools.combinations(parts, 2)))
    assert max(x["right"] for x in parts) <= 375 and page.boxes(SOURCE)[0]["height"] > 200


def test_each_side_marks_the_other(digits):
    digits.find(CONVOLUTION)
    assert digits.in_view(".twin", RESULT) == ["sequential/re_lu_1/Relu"]
    became = {row[0]: row[1] for row in digits.rows("Became")}
    assert (
        became["sequential/re_lu_1/Relu"] == "CONV_2D" and "fuse_activation" in became["Fused by"]
    )
    assert 0 <= float(became["Verified error"]) < 1e-4
    digits.click(digits.item("sequential/re_lu_2/Relu", RESULT))
    norm = "sequential/batch_normalization_2/batchnorm"
    fused = ["sequential/conv2d_2/convolution", f"{norm}/mul_1", f"{norm}/add_1"]
    assert digits.in_view(".twin") == [*fused, "sequential/re_lu_2/Relu"]
    digits.find("rescaling/add")
    assert "removed by drop_neutral_operand" in digits.panel and not digits.each(".twin")


def test_markup_is_shown_as_text(opened, tmp_path):
    page = opened(pages.graph_with_markup(tmp_path / "g.pb"), "find=onerror+sin")
    assert page.subject == f"scope/{MARKUP}" and MARKUP in page.names(f"{SOURCE} .node")
    assert page.driver.title == "g.pb · tflower" and not page.each("img")


def test_one_node_in_thousands_is_found_and_few_are_drawn(opened, tmp_path):
    page = opened(pages.flat_graph(tmp_path / "g.pb", 3300), "find=n3210", verify=False)
    assert page.in_view(".selected.node") == page.in_view(".twin", RESULT) == ["n3210"]
    assert 40 <= len(page.each(f"{SOURCE} .item")) < 200
