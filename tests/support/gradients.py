"""Checks gradient rules by finite differences, on the rows of `tests/cases/`."""

import tempfile
from pathlib import Path

import numpy as np

import tflower
from tflower.autodiff.activity import is_differentiable
from tflower.autodiff.prepare import prepare
from tflower.autodiff.reverse import backpropagate
from tflower.dialects.tf_saved_model import named_inputs, named_outputs, set_outputs
from tflower.ir import types
from tflower.ir.constants import Constant
from tflower.ir.symbols import entry_functions, update_type
from tflower.ops.core.builder import TfBuilder
from tflower.ops.core.cotangents import zeros_like
from tflower.runtimes.numpy.session import Session

_WIDER = {types.f32: types.f64, types.ScalarType.of(np.complex64): types.ScalarType.of(complex)}


def case_model(case, unknown_axes=0, outputs=()):
    """The row's graph, with so many leading sizes unknown."""
    shapes = case.shapes or [value.shape for value in case.feeds.values()]
    shapes = [[None if axis < unknown_axes else n for axis, n in enumerate(s)] for s in shapes]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "graph.pb")).write_bytes(case.graph)
        inputs = dict(zip(case.feeds, shapes, strict=True))
        return tflower.load(path, inputs=inputs, outputs=list(outputs or case.expected))


def case_module(case, unknown_axes=0):
    """Ready to differentiate."""
    module = case_model(case, unknown_axes)._selection.import_module()
    prepare(module)
    return module


def widen(module):
    """To double precision, in which differences are accurate."""
    for op in module.walk():
        arguments = [x for region in op.regions for block in region.blocks for x in block.arguments]
        for value in (*op.results, *arguments):
            if value.dtype in _WIDER:
                value.type = types.TensorType(value.tensor_type.shape, _WIDER[value.dtype])
                if value.constant is not None:
                    op.attrs["value"] = Constant.of(value.array(), value.dtype)
    update_type(entry_functions(module)[0])


def run(module, feeds):
    session = Session(module)
    [(key, function)] = session.functions.items()
    inputs = named_inputs(function)
    return session.run(key, {k: np.asarray(x, inputs[k].dtype.numpy) for k, x in feeds.items()})


def _noise(like, seed):
    real, imaginary = np.random.RandomState(seed).normal(size=(2, *np.shape(like)))
    return real + 1j * imaginary if np.iscomplexobj(like) else real


def differentiate(module, feeds, seed=0):
    """Makes the outputs `grad_NAME`, for each float input. Returns the random cotangents used."""
    [function], results = entry_functions(module), run(module, feeds)
    tf = TfBuilder.preceding(function.body.terminator)
    outputs = {name: y for name, y in named_outputs(function).items() if is_differentiable(y)}
    inputs = {name: x for name, x in named_inputs(function).items() if is_differentiable(x)}
    weights = {name: _noise(results[name], seed + i) for i, name in enumerate(outputs)}
    seeds = [(y, tf.AddV2(zeros_like(tf, y), weights[name])) for name, y in outputs.items()]
    found = backpropagate(tf, seeds, list(inputs.values()))
    pairs = zip(inputs.items(), found, strict=True)
    set_outputs(function, {f"grad_{name}": dx or zeros_like(tf, x) for (name, x), dx in pairs})
    return weights


def _slope(forward, feeds, name, direction, weights, step):
    """Results that are not finite, such as masked logits, do not count."""
    ahead, behind = (
        run(forward, feeds | {name: feeds[name] + h * direction}) for h in (step, -step)
    )
    with np.errstate(invalid="ignore"):
        changes = {
            y: np.nan_to_num(ahead[y] - behind[y], nan=0, posinf=0, neginf=0) for y in weights
        }
    return sum(np.vdot(weights[y], changes[y]).real for y in weights) / 2 / step


def assert_gradients(module, feeds, *, order=1, step=1e-6, tolerance=1e-4, ignore=()):
    """Along a random direction for each float input but those in `ignore`. Changes the module."""
    widen(module)
    for seed in range(order):
        forward = module.clone({})
        weights = differentiate(module, feeds, 100 * seed)
        for name, gradient in run(module, feeds).items():
            x = feeds[name := name.removeprefix("grad_")]
            assert gradient.shape == x.shape, name
            if name not in ignore:
                direction = _noise(x, 1000 + seed)
                slope = _slope(forward, feeds, name, direction, weights, step)
                found, scale = np.vdot(gradient, direction).real, np.linalg.norm(gradient.ravel())
                assert abs(found - slope) <= tolerance * (scale + 1e-3), (name, found, slope)


def assert_case_gradients(case, unknown_axes=0, **options):
    assert_gradients(case_module(case, unknown_axes), case.feeds, **options)
