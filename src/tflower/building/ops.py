"""Op wrappers, written by `tflower generate-ops`. Do not edit them."""

from __future__ import annotations

import collections.abc as _abc

from tflower.building import wrapping as _w


def abs(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Abs", [x], {}, name, device)
    return result


def accumulate_n_v2(
    inputs: _abc.Sequence[_w.TensorLike],
    shape: _w.Shape,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("AccumulateNV2", [inputs], {"shape": shape}, name, device)
    return result


def acos(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Acos", [x], {}, name, device)
    return result


def acosh(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Acosh", [x], {}, name, device)
    return result


def add(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Add", [x, y], {}, name, device)
    return result


def add_n(
    inputs: _abc.Sequence[_w.TensorLike],
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("AddN", [inputs], {}, name, device)
    return result


def add_v2(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("AddV2", [x, y], {}, name, device)
    return result


def adjust_contrastv2(
    images: _w.TensorLike,
    contrast_factor: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("AdjustContrastv2", [images, contrast_factor], {}, name, device)
    return result


def adjust_hue(
    images: _w.TensorLike,
    delta: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("AdjustHue", [images, delta], {}, name, device)
    return result


def adjust_saturation(
    images: _w.TensorLike,
    scale: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("AdjustSaturation", [images, scale], {}, name, device)
    return result


def all(
    input: _w.TensorLike,
    reduction_indices: _w.TensorLike,
    *,
    keep_dims: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "All",
        [input, reduction_indices],
        {"keep_dims": keep_dims},
        name,
        device,
    )
    return result


def all_to_all(
    input: _w.TensorLike,
    group_assignment: _w.TensorLike,
    concat_dimension: int,
    split_dimension: int,
    split_count: int,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "AllToAll",
        [input, group_assignment],
        {
            "concat_dimension": concat_dimension,
            "split_dimension": split_dimension,
            "split_count": split_count,
        },
        name,
        device,
    )
    return result


def angle(
    input: _w.TensorLike,
    *,
    Tout: _w.DTypeLike = "float32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Angle", [input], {"Tout": Tout}, name, device)
    return result


def anonymous_iterator_v3(
    output_types: _abc.Sequence[_w.DTypeLike],
    output_shapes: _abc.Sequence[_w.Shape],
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "AnonymousIteratorV3",
        [],
        {"output_types": output_types, "output_shapes": output_shapes},
        name,
        device,
    )
    return result


def any(
    input: _w.TensorLike,
    reduction_indices: _w.TensorLike,
    *,
    keep_dims: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Any",
        [input, reduction_indices],
        {"keep_dims": keep_dims},
        name,
        device,
    )
    return result


def approx_top_k(
    input: _w.TensorLike,
    k: int,
    *,
    reduction_dimension: int = -1,
    recall_target: float = 0.95,
    is_max_k: bool = True,
    reduction_input_size_override: int = -1,
    aggregate_to_topk: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "ApproxTopK",
        [input],
        {
            "k": k,
            "reduction_dimension": reduction_dimension,
            "recall_target": recall_target,
            "is_max_k": is_max_k,
            "reduction_input_size_override": reduction_input_size_override,
            "aggregate_to_topk": aggregate_to_topk,
        },
        name,
        device,
    )
    return result


def approximate_equal(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    tolerance: float = 1e-05,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ApproximateEqual",
        [x, y],
        {"tolerance": tolerance},
        name,
        device,
    )
    return result


def arg_max(
    input: _w.TensorLike,
    dimension: _w.TensorLike,
    *,
    output_type: _w.DTypeLike = "int64",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ArgMax",
        [input, dimension],
        {"output_type": output_type},
        name,
        device,
    )
    return result


def arg_min(
    input: _w.TensorLike,
    dimension: _w.TensorLike,
    *,
    output_type: _w.DTypeLike = "int64",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ArgMin",
        [input, dimension],
        {"output_type": output_type},
        name,
        device,
    )
    return result


def as_string(
    input: _w.TensorLike,
    *,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "AsString",
        [input],
        {
            "precision": precision,
            "scientific": scientific,
            "shortest": shortest,
            "width": width,
            "fill": fill,
        },
        name,
        device,
    )
    return result


def asin(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Asin", [x], {}, name, device)
    return result


def asinh(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Asinh", [x], {}, name, device)
    return result


def assert_(
    condition: _w.TensorLike,
    data: _abc.Sequence[_w.TensorLike],
    *,
    summarize: int = 3,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("Assert", [condition, data], {"summarize": summarize}, name, device)


def assign_add_variable_op(
    resource: _w.TensorLike,
    value: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("AssignAddVariableOp", [resource, value], {}, name, device)


def assign_sub_variable_op(
    resource: _w.TensorLike,
    value: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("AssignSubVariableOp", [resource, value], {}, name, device)


def assign_variable_op(
    resource: _w.TensorLike,
    value: _w.TensorLike,
    *,
    validate_shape: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "AssignVariableOp",
        [resource, value],
        {"validate_shape": validate_shape},
        name,
        device,
    )


def assign_variable_xla_concat_nd(
    resource: _w.TensorLike,
    inputs: _abc.Sequence[_w.TensorLike],
    num_concats: _abc.Sequence[int],
    *,
    paddings: _abc.Sequence[int] = (),
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "AssignVariableXlaConcatND",
        [resource, inputs],
        {"num_concats": num_concats, "paddings": paddings},
        name,
        device,
    )


def atan(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Atan", [x], {}, name, device)
    return result


def atan2(
    y: _w.TensorLike,
    x: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Atan2", [y, x], {}, name, device)
    return result


def atanh(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Atanh", [x], {}, name, device)
    return result


def audio_spectrogram(
    input: _w.TensorLike,
    window_size: int,
    stride: int,
    *,
    magnitude_squared: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "AudioSpectrogram",
        [input],
        {"window_size": window_size, "stride": stride, "magnitude_squared": magnitude_squared},
        name,
        device,
    )
    return result


def avg_pool(
    value: _w.TensorLike,
    ksize: _abc.Sequence[int],
    strides: _abc.Sequence[int],
    padding: str,
    *,
    data_format: str = "NHWC",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "AvgPool",
        [value],
        {"ksize": ksize, "strides": strides, "padding": padding, "data_format": data_format},
        name,
        device,
    )
    return result


def avg_pool3d(
    input: _w.TensorLike,
    ksize: _abc.Sequence[int],
    strides: _abc.Sequence[int],
    padding: str,
    *,
    data_format: str = "NDHWC",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "AvgPool3D",
        [input],
        {"ksize": ksize, "strides": strides, "padding": padding, "data_format": data_format},
        name,
        device,
    )
    return result


def avg_pool3d_grad(
    orig_input_shape: _w.TensorLike,
    grad: _w.TensorLike,
    ksize: _abc.Sequence[int],
    strides: _abc.Sequence[int],
    padding: str,
    *,
    data_format: str = "NDHWC",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "AvgPool3DGrad",
        [orig_input_shape, grad],
        {"ksize": ksize, "strides": strides, "padding": padding, "data_format": data_format},
        name,
        device,
    )
    return result


def avg_pool_grad(
    orig_input_shape: _w.TensorLike,
    grad: _w.TensorLike,
    ksize: _abc.Sequence[int],
    strides: _abc.Sequence[int],
    padding: str,
    *,
    data_format: str = "NHWC",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "AvgPoolGrad",
        [orig_input_shape, grad],
        {"ksize": ksize, "strides": strides, "padding": padding, "data_format": data_format},
        name,
        device,
    )
    return result


def banded_triangular_solve(
    matrix: _w.TensorLike,
    rhs: _w.TensorLike,
    *,
    lower: bool = True,
    adjoint: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "BandedTriangularSolve",
        [matrix, rhs],
        {"lower": lower, "adjoint": adjoint},
        name,
        device,
    )
    return result


def batch_dataset_v2(
    input_dataset: _w.TensorLike,
    batch_size: _w.TensorLike,
    drop_remainder: _w.TensorLike,
    output_types: _abc.Sequence[_w.DTypeLike],
    output_shapes: _abc.Sequence[_w.Shape],
    *,
    parallel_copy: bool = False,
    metadata: str = "",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "BatchDatasetV2",
        [input_dataset, batch_size, drop_remainder],
        {
            "parallel_copy": parallel_copy,
            "output_types": output_types,
            "output_shapes": output_shapes,
            "metadata": metadata,
        },
        name,
        device,
    )
    return result


def batch_mat_mul(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    adj_x: bool = False,
    adj_y: bool = False,
    grad_x: bool = False,
    grad_y: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "BatchMatMul",
        [x, y],
        {"adj_x": adj_x, "adj_y": adj_y, "grad_x": grad_x, "grad_y": grad_y},
        name,
        device,
    )
    return result


def batch_mat_mul_v2(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    adj_x: bool = False,
    adj_y: bool = False,
    grad_x: bool = False,
    grad_y: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "BatchMatMulV2",
        [x, y],
        {"adj_x": adj_x, "adj_y": adj_y, "grad_x": grad_x, "grad_y": grad_y},
        name,
        device,
    )
    return result


def batch_mat_mul_v3(
    x: _w.TensorLike,
    y: _w.TensorLike,
    Tout: _w.DTypeLike,
    *,
    adj_x: bool = False,
    adj_y: bool = False,
    grad_x: bool = False,
    grad_y: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "BatchMatMulV3",
        [x, y],
        {"Tout": Tout, "adj_x": adj_x, "adj_y": adj_y, "grad_x": grad_x, "grad_y": grad_y},
        name,
        device,
    )
    return result


def batch_norm_with_global_normalization(
    t: _w.TensorLike,
    m: _w.TensorLike,
    v: _w.TensorLike,
    beta: _w.TensorLike,
    gamma: _w.TensorLike,
    variance_epsilon: float,
    scale_after_normalization: bool,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "BatchNormWithGlobalNormalization",
        [t, m, v, beta, gamma],
        {
            "variance_epsilon": variance_epsilon,
            "scale_after_normalization": scale_after_normalization,
        },
        name,
        device,
    )
    return result


def batch_to_space(
    input: _w.TensorLike,
    crops: _w.TensorLike,
    block_size: int,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "BatchToSpace",
        [input, crops],
        {"block_size": block_size},
        name,
        device,
    )
    return result


def batch_to_space_nd(
    input: _w.TensorLike,
    block_shape: _w.TensorLike,
    crops: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("BatchToSpaceND", [input, block_shape, crops], {}, name, device)
    return result


def bessel_i0(
    x: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("BesselI0", [x], {}, name, device)
    return result


def bessel_i0e(
    x: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("BesselI0e", [x], {}, name, device)
    return result


def bessel_i1(
    x: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("BesselI1", [x], {}, name, device)
    return result


def bessel_i1e(
    x: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("BesselI1e", [x], {}, name, device)
    return result


def betainc(
    a: _w.TensorLike,
    b: _w.TensorLike,
    x: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Betainc", [a, b, x], {}, name, device)
    return result


def bias_add(
    value: _w.TensorLike,
    bias: _w.TensorLike,
    *,
    data_format: str = "NHWC",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "BiasAdd",
        [value, bias],
        {"data_format": data_format},
        name,
        device,
    )
    return result


def bias_add_grad(
    out_backprop: _w.TensorLike,
    *,
    data_format: str = "NHWC",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "BiasAddGrad",
        [out_backprop],
        {"data_format": data_format},
        name,
        device,
    )
    return result


def bias_add_v1(
    value: _w.TensorLike,
    bias: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("BiasAddV1", [value, bias], {}, name, device)
    return result


def bincount(
    arr: _w.TensorLike,
    size: _w.TensorLike,
    weights: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Bincount", [arr, size, weights], {}, name, device)
    return result


def bitcast(
    input: _w.TensorLike,
    type: _w.DTypeLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Bitcast", [input], {"type": type}, name, device)
    return result


def bitwise_and(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("BitwiseAnd", [x, y], {}, name, device)
    return result


def bitwise_or(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("BitwiseOr", [x, y], {}, name, device)
    return result


def bitwise_xor(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("BitwiseXor", [x, y], {}, name, device)
    return result


def block_lstm(
    seq_len_max: _w.TensorLike,
    x: _w.TensorLike,
    cs_prev: _w.TensorLike,
    h_prev: _w.TensorLike,
    w: _w.TensorLike,
    wci: _w.TensorLike,
    wcf: _w.TensorLike,
    wco: _w.TensorLike,
    b: _w.TensorLike,
    *,
    forget_bias: float = 1.0,
    cell_clip: float = 3.0,
    use_peephole: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, ...]:
    result: tuple[_w.Tensor, ...] = _w.apply(
        "BlockLSTM",
        [seq_len_max, x, cs_prev, h_prev, w, wci, wcf, wco, b],
        {"forget_bias": forget_bias, "cell_clip": cell_clip, "use_peephole": use_peephole},
        name,
        device,
    )
    return result


def block_lstm_v2(
    seq_len_max: _w.TensorLike,
    x: _w.TensorLike,
    cs_prev: _w.TensorLike,
    h_prev: _w.TensorLike,
    w: _w.TensorLike,
    wci: _w.TensorLike,
    wcf: _w.TensorLike,
    wco: _w.TensorLike,
    b: _w.TensorLike,
    *,
    cell_clip: float = 0.0,
    use_peephole: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, ...]:
    result: tuple[_w.Tensor, ...] = _w.apply(
        "BlockLSTMV2",
        [seq_len_max, x, cs_prev, h_prev, w, wci, wcf, wco, b],
        {"cell_clip": cell_clip, "use_peephole": use_peephole},
        name,
        device,
    )
    return result


def broadcast_args(
    s0: _w.TensorLike,
    s1: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("BroadcastArgs", [s0, s1], {}, name, device)
    return result


def broadcast_gradient_args(
    s0: _w.TensorLike,
    s1: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "BroadcastGradientArgs",
        [s0, s1],
        {},
        name,
        device,
    )
    return result


def broadcast_to(
    input: _w.TensorLike,
    shape: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("BroadcastTo", [input, shape], {}, name, device)
    return result


def bucketize(
    input: _w.TensorLike,
    boundaries: _abc.Sequence[float],
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Bucketize", [input], {"boundaries": boundaries}, name, device)
    return result


def ctc_beam_search_decoder(
    inputs: _w.TensorLike,
    sequence_length: _w.TensorLike,
    beam_width: int,
    top_paths: int,
    *,
    merge_repeated: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> tuple[list[_w.Tensor], list[_w.Tensor], list[_w.Tensor], _w.Tensor]:
    result: tuple[list[_w.Tensor], list[_w.Tensor], list[_w.Tensor], _w.Tensor] = _w.apply(
        "CTCBeamSearchDecoder",
        [inputs, sequence_length],
        {"beam_width": beam_width, "top_paths": top_paths, "merge_repeated": merge_repeated},
        name,
        device,
    )
    return result


def ctc_greedy_decoder(
    inputs: _w.TensorLike,
    sequence_length: _w.TensorLike,
    *,
    merge_repeated: bool = False,
    blank_index: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "CTCGreedyDecoder",
        [inputs, sequence_length],
        {"merge_repeated": merge_repeated, "blank_index": blank_index},
        name,
        device,
    )
    return result


def cast(
    x: _w.TensorLike,
    DstT: _w.DTypeLike,
    *,
    Truncate: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Cast", [x], {"DstT": DstT, "Truncate": Truncate}, name, device)
    return result


def ceil(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Ceil", [x], {}, name, device)
    return result


def check_numerics(
    tensor: _w.TensorLike,
    message: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("CheckNumerics", [tensor], {"message": message}, name, device)
    return result


def check_numerics_v2(
    tensor: _w.TensorLike,
    message: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("CheckNumericsV2", [tensor], {"message": message}, name, device)
    return result


def cholesky(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Cholesky", [input], {}, name, device)
    return result


def clip_by_value(
    t: _w.TensorLike,
    clip_value_min: _w.TensorLike,
    clip_value_max: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ClipByValue",
        [t, clip_value_min, clip_value_max],
        {},
        name,
        device,
    )
    return result


def collective_assign_group_v2(
    group_assignment: _w.TensorLike,
    device_index: _w.TensorLike,
    base_key: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "CollectiveAssignGroupV2",
        [group_assignment, device_index, base_key],
        {},
        name,
        device,
    )
    return result


def collective_permute(
    input: _w.TensorLike,
    source_target_pairs: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "CollectivePermute",
        [input, source_target_pairs],
        {},
        name,
        device,
    )
    return result


def collective_reduce_v2(
    input: _w.TensorLike,
    group_size: _w.TensorLike,
    group_key: _w.TensorLike,
    instance_key: _w.TensorLike,
    ordering_token: _abc.Sequence[_w.TensorLike],
    merge_op: str,
    final_op: str,
    *,
    communication_hint: str = "auto",
    timeout_seconds: float = 0.0,
    is_stateless: bool = False,
    max_subdivs_per_device: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "CollectiveReduceV2",
        [input, group_size, group_key, instance_key, ordering_token],
        {
            "merge_op": merge_op,
            "final_op": final_op,
            "communication_hint": communication_hint,
            "timeout_seconds": timeout_seconds,
            "is_stateless": is_stateless,
            "max_subdivs_per_device": max_subdivs_per_device,
        },
        name,
        device,
    )
    return result


def combined_non_max_suppression(
    boxes: _w.TensorLike,
    scores: _w.TensorLike,
    max_output_size_per_class: _w.TensorLike,
    max_total_size: _w.TensorLike,
    iou_threshold: _w.TensorLike,
    score_threshold: _w.TensorLike,
    *,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "CombinedNonMaxSuppression",
        [boxes, scores, max_output_size_per_class, max_total_size, iou_threshold, score_threshold],
        {"pad_per_class": pad_per_class, "clip_boxes": clip_boxes},
        name,
        device,
    )
    return result


def complex(
    real: _w.TensorLike,
    imag: _w.TensorLike,
    *,
    Tout: _w.DTypeLike = "complex64",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Complex", [real, imag], {"Tout": Tout}, name, device)
    return result


def complex_abs(
    x: _w.TensorLike,
    *,
    Tout: _w.DTypeLike = "float32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("ComplexAbs", [x], {"Tout": Tout}, name, device)
    return result


def concat(
    concat_dim: _w.TensorLike,
    values: _abc.Sequence[_w.TensorLike],
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Concat", [concat_dim, values], {}, name, device)
    return result


def concat_offset(
    concat_dim: _w.TensorLike,
    shape: _abc.Sequence[_w.TensorLike],
    *,
    name: str | None = None,
    device: str | None = None,
) -> list[_w.Tensor]:
    result: list[_w.Tensor] = _w.apply("ConcatOffset", [concat_dim, shape], {}, name, device)
    return result


def concat_v2(
    values: _abc.Sequence[_w.TensorLike],
    axis: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("ConcatV2", [values, axis], {}, name, device)
    return result


def conj(input: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Conj", [input], {}, name, device)
    return result


def conjugate_transpose(
    x: _w.TensorLike,
    perm: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("ConjugateTranspose", [x, perm], {}, name, device)
    return result


def conv(
    input: _w.TensorLike,
    filter: _w.TensorLike,
    strides: _abc.Sequence[int],
    padding: str,
    *,
    explicit_paddings: _abc.Sequence[int] = (),
    data_format: str = "CHANNELS_LAST",
    dilations: _abc.Sequence[int] = (),
    batch_dims: int = 1,
    groups: int = 1,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Conv",
        [input, filter],
        {
            "strides": strides,
            "padding": padding,
            "explicit_paddings": explicit_paddings,
            "data_format": data_format,
            "dilations": dilations,
            "batch_dims": batch_dims,
            "groups": groups,
        },
        name,
        device,
    )
    return result


def conv2d(
    input: _w.TensorLike,
    filter: _w.TensorLike,
    strides: _abc.Sequence[int],
    padding: str,
    *,
    use_cudnn_on_gpu: bool = True,
    explicit_paddings: _abc.Sequence[int] = (),
    data_format: str = "NHWC",
    dilations: _abc.Sequence[int] = (1, 1, 1, 1),
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Conv2D",
        [input, filter],
        {
            "strides": strides,
            "use_cudnn_on_gpu": use_cudnn_on_gpu,
            "padding": padding,
            "explicit_paddings": explicit_paddings,
            "data_format": data_format,
            "dilations": dilations,
        },
        name,
        device,
    )
    return result


def conv2d_backprop_filter(
    input: _w.TensorLike,
    filter_sizes: _w.TensorLike,
    out_backprop: _w.TensorLike,
    strides: _abc.Sequence[int],
    padding: str,
    *,
    use_cudnn_on_gpu: bool = True,
    explicit_paddings: _abc.Sequence[int] = (),
    data_format: str = "NHWC",
    dilations: _abc.Sequence[int] = (1, 1, 1, 1),
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Conv2DBackpropFilter",
        [input, filter_sizes, out_backprop],
        {
            "strides": strides,
            "use_cudnn_on_gpu": use_cudnn_on_gpu,
            "padding": padding,
            "explicit_paddings": explicit_paddings,
            "data_format": data_format,
            "dilations": dilations,
        },
        name,
        device,
    )
    return result


def conv2d_backprop_input(
    input_sizes: _w.TensorLike,
    filter: _w.TensorLike,
    out_backprop: _w.TensorLike,
    strides: _abc.Sequence[int],
    padding: str,
    *,
    use_cudnn_on_gpu: bool = True,
    explicit_paddings: _abc.Sequence[int] = (),
    data_format: str = "NHWC",
    dilations: _abc.Sequence[int] = (1, 1, 1, 1),
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Conv2DBackpropInput",
        [input_sizes, filter, out_backprop],
        {
            "strides": strides,
            "use_cudnn_on_gpu": use_cudnn_on_gpu,
            "padding": padding,
            "explicit_paddings": explicit_paddings,
            "data_format": data_format,
            "dilations": dilations,
        },
        name,
        device,
    )
    return result


def conv3d(
    input: _w.TensorLike,
    filter: _w.TensorLike,
    strides: _abc.Sequence[int],
    padding: str,
    *,
    data_format: str = "NDHWC",
    dilations: _abc.Sequence[int] = (1, 1, 1, 1, 1),
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Conv3D",
        [input, filter],
        {
            "strides": strides,
            "padding": padding,
            "data_format": data_format,
            "dilations": dilations,
        },
        name,
        device,
    )
    return result


def conv3d_backprop_filter_v2(
    input: _w.TensorLike,
    filter_sizes: _w.TensorLike,
    out_backprop: _w.TensorLike,
    strides: _abc.Sequence[int],
    padding: str,
    *,
    data_format: str = "NDHWC",
    dilations: _abc.Sequence[int] = (1, 1, 1, 1, 1),
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Conv3DBackpropFilterV2",
        [input, filter_sizes, out_backprop],
        {
            "strides": strides,
            "padding": padding,
            "data_format": data_format,
            "dilations": dilations,
        },
        name,
        device,
    )
    return result


def conv3d_backprop_input_v2(
    input_sizes: _w.TensorLike,
    filter: _w.TensorLike,
    out_backprop: _w.TensorLike,
    strides: _abc.Sequence[int],
    padding: str,
    *,
    data_format: str = "NDHWC",
    dilations: _abc.Sequence[int] = (1, 1, 1, 1, 1),
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Conv3DBackpropInputV2",
        [input_sizes, filter, out_backprop],
        {
            "strides": strides,
            "padding": padding,
            "data_format": data_format,
            "dilations": dilations,
        },
        name,
        device,
    )
    return result


def cos(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Cos", [x], {}, name, device)
    return result


def cosh(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Cosh", [x], {}, name, device)
    return result


def crop_and_resize(
    image: _w.TensorLike,
    boxes: _w.TensorLike,
    box_ind: _w.TensorLike,
    crop_size: _w.TensorLike,
    *,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "CropAndResize",
        [image, boxes, box_ind, crop_size],
        {"method": method, "extrapolation_value": extrapolation_value},
        name,
        device,
    )
    return result


def cross(
    a: _w.TensorLike,
    b: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Cross", [a, b], {}, name, device)
    return result


def cross_replica_sum(
    input: _w.TensorLike,
    group_assignment: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("CrossReplicaSum", [input, group_assignment], {}, name, device)
    return result


def cumprod(
    x: _w.TensorLike,
    axis: _w.TensorLike,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Cumprod",
        [x, axis],
        {"exclusive": exclusive, "reverse": reverse},
        name,
        device,
    )
    return result


def cumsum(
    x: _w.TensorLike,
    axis: _w.TensorLike,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Cumsum",
        [x, axis],
        {"exclusive": exclusive, "reverse": reverse},
        name,
        device,
    )
    return result


def cumulative_logsumexp(
    x: _w.TensorLike,
    axis: _w.TensorLike,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "CumulativeLogsumexp",
        [x, axis],
        {"exclusive": exclusive, "reverse": reverse},
        name,
        device,
    )
    return result


def data_format_dim_map(
    x: _w.TensorLike,
    *,
    src_format: str = "NHWC",
    dst_format: str = "NCHW",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "DataFormatDimMap",
        [x],
        {"src_format": src_format, "dst_format": dst_format},
        name,
        device,
    )
    return result


def data_format_vec_permute(
    x: _w.TensorLike,
    *,
    src_format: str = "NHWC",
    dst_format: str = "NCHW",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "DataFormatVecPermute",
        [x],
        {"src_format": src_format, "dst_format": dst_format},
        name,
        device,
    )
    return result


def debug_gradient_identity(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("DebugGradientIdentity", [input], {}, name, device)
    return result


def decode_and_crop_jpeg(
    contents: _w.TensorLike,
    crop_window: _w.TensorLike,
    *,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1.0,
    dct_method: str = "",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "DecodeAndCropJpeg",
        [contents, crop_window],
        {
            "channels": channels,
            "ratio": ratio,
            "fancy_upscaling": fancy_upscaling,
            "try_recover_truncated": try_recover_truncated,
            "acceptable_fraction": acceptable_fraction,
            "dct_method": dct_method,
        },
        name,
        device,
    )
    return result


def decode_base64(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("DecodeBase64", [input], {}, name, device)
    return result


def decode_bmp(
    contents: _w.TensorLike,
    *,
    channels: int = 0,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("DecodeBmp", [contents], {"channels": channels}, name, device)
    return result


def decode_csv(
    records: _w.TensorLike,
    record_defaults: _abc.Sequence[_w.TensorLike],
    *,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: _abc.Sequence[int] = (),
    name: str | None = None,
    device: str | None = None,
) -> list[_w.Tensor]:
    result: list[_w.Tensor] = _w.apply(
        "DecodeCSV",
        [records, record_defaults],
        {
            "field_delim": field_delim,
            "use_quote_delim": use_quote_delim,
            "na_value": na_value,
            "select_cols": select_cols,
        },
        name,
        device,
    )
    return result


def decode_gif(
    contents: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("DecodeGif", [contents], {}, name, device)
    return result


def decode_image(
    contents: _w.TensorLike,
    *,
    channels: int = 0,
    dtype: _w.DTypeLike = "uint8",
    expand_animations: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "DecodeImage",
        [contents],
        {"channels": channels, "dtype": dtype, "expand_animations": expand_animations},
        name,
        device,
    )
    return result


def decode_jpeg(
    contents: _w.TensorLike,
    *,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1.0,
    dct_method: str = "",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "DecodeJpeg",
        [contents],
        {
            "channels": channels,
            "ratio": ratio,
            "fancy_upscaling": fancy_upscaling,
            "try_recover_truncated": try_recover_truncated,
            "acceptable_fraction": acceptable_fraction,
            "dct_method": dct_method,
        },
        name,
        device,
    )
    return result


def decode_padded_raw(
    input_bytes: _w.TensorLike,
    fixed_length: _w.TensorLike,
    out_type: _w.DTypeLike,
    *,
    little_endian: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "DecodePaddedRaw",
        [input_bytes, fixed_length],
        {"out_type": out_type, "little_endian": little_endian},
        name,
        device,
    )
    return result


def decode_png(
    contents: _w.TensorLike,
    *,
    channels: int = 0,
    dtype: _w.DTypeLike = "uint8",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "DecodePng",
        [contents],
        {"channels": channels, "dtype": dtype},
        name,
        device,
    )
    return result


def decode_raw(
    bytes: _w.TensorLike,
    out_type: _w.DTypeLike,
    *,
    little_endian: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "DecodeRaw",
        [bytes],
        {"out_type": out_type, "little_endian": little_endian},
        name,
        device,
    )
    return result


def decode_wav(
    contents: _w.TensorLike,
    *,
    desired_channels: int = -1,
    desired_samples: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "DecodeWav",
        [contents],
        {"desired_channels": desired_channels, "desired_samples": desired_samples},
        name,
        device,
    )
    return result


def deep_copy(
    x: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("DeepCopy", [x], {}, name, device)
    return result


def dense_bincount(
    input: _w.TensorLike,
    size: _w.TensorLike,
    weights: _w.TensorLike,
    *,
    binary_output: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "DenseBincount",
        [input, size, weights],
        {"binary_output": binary_output},
        name,
        device,
    )
    return result


def dense_count_sparse_output(
    values: _w.TensorLike,
    weights: _w.TensorLike,
    binary_output: bool,
    *,
    minlength: int = -1,
    maxlength: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "DenseCountSparseOutput",
        [values, weights],
        {"minlength": minlength, "maxlength": maxlength, "binary_output": binary_output},
        name,
        device,
    )
    return result


def dense_to_dense_set_operation(
    set1: _w.TensorLike,
    set2: _w.TensorLike,
    set_operation: str,
    *,
    validate_indices: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "DenseToDenseSetOperation",
        [set1, set2],
        {"set_operation": set_operation, "validate_indices": validate_indices},
        name,
        device,
    )
    return result


def dense_to_sparse_set_operation(
    set1: _w.TensorLike,
    set2_indices: _w.TensorLike,
    set2_values: _w.TensorLike,
    set2_shape: _w.TensorLike,
    set_operation: str,
    *,
    validate_indices: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "DenseToSparseSetOperation",
        [set1, set2_indices, set2_values, set2_shape],
        {"set_operation": set_operation, "validate_indices": validate_indices},
        name,
        device,
    )
    return result


def depth_to_space(
    input: _w.TensorLike,
    block_size: int,
    *,
    data_format: str = "NHWC",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "DepthToSpace",
        [input],
        {"block_size": block_size, "data_format": data_format},
        name,
        device,
    )
    return result


def depthwise_conv2d_native(
    input: _w.TensorLike,
    filter: _w.TensorLike,
    strides: _abc.Sequence[int],
    padding: str,
    *,
    explicit_paddings: _abc.Sequence[int] = (),
    data_format: str = "NHWC",
    dilations: _abc.Sequence[int] = (1, 1, 1, 1),
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "DepthwiseConv2dNative",
        [input, filter],
        {
            "strides": strides,
            "padding": padding,
            "explicit_paddings": explicit_paddings,
            "data_format": data_format,
            "dilations": dilations,
        },
        name,
        device,
    )
    return result


def depthwise_conv2d_native_backprop_filter(
    input: _w.TensorLike,
    filter_sizes: _w.TensorLike,
    out_backprop: _w.TensorLike,
    strides: _abc.Sequence[int],
    padding: str,
    *,
    explicit_paddings: _abc.Sequence[int] = (),
    data_format: str = "NHWC",
    dilations: _abc.Sequence[int] = (1, 1, 1, 1),
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "DepthwiseConv2dNativeBackpropFilter",
        [input, filter_sizes, out_backprop],
        {
            "strides": strides,
            "padding": padding,
            "explicit_paddings": explicit_paddings,
            "data_format": data_format,
            "dilations": dilations,
        },
        name,
        device,
    )
    return result


def depthwise_conv2d_native_backprop_input(
    input_sizes: _w.TensorLike,
    filter: _w.TensorLike,
    out_backprop: _w.TensorLike,
    strides: _abc.Sequence[int],
    padding: str,
    *,
    explicit_paddings: _abc.Sequence[int] = (),
    data_format: str = "NHWC",
    dilations: _abc.Sequence[int] = (1, 1, 1, 1),
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "DepthwiseConv2dNativeBackpropInput",
        [input_sizes, filter, out_backprop],
        {
            "strides": strides,
            "padding": padding,
            "explicit_paddings": explicit_paddings,
            "data_format": data_format,
            "dilations": dilations,
        },
        name,
        device,
    )
    return result


def dequantize(
    input: _w.TensorLike,
    min_range: _w.TensorLike,
    max_range: _w.TensorLike,
    *,
    mode: str = "MIN_COMBINED",
    narrow_range: bool = False,
    axis: int = -1,
    dtype: _w.DTypeLike = "float32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Dequantize",
        [input, min_range, max_range],
        {"mode": mode, "narrow_range": narrow_range, "axis": axis, "dtype": dtype},
        name,
        device,
    )
    return result


def device_index(
    device_names: _abc.Sequence[str],
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("DeviceIndex", [], {"device_names": device_names}, name, device)
    return result


def diag(
    diagonal: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Diag", [diagonal], {}, name, device)
    return result


def diag_part(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("DiagPart", [input], {}, name, device)
    return result


def digamma(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Digamma", [x], {}, name, device)
    return result


def dilation2d(
    input: _w.TensorLike,
    filter: _w.TensorLike,
    strides: _abc.Sequence[int],
    rates: _abc.Sequence[int],
    padding: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Dilation2D",
        [input, filter],
        {"strides": strides, "rates": rates, "padding": padding},
        name,
        device,
    )
    return result


def dilation2d_backprop_filter(
    input: _w.TensorLike,
    filter: _w.TensorLike,
    out_backprop: _w.TensorLike,
    strides: _abc.Sequence[int],
    rates: _abc.Sequence[int],
    padding: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Dilation2DBackpropFilter",
        [input, filter, out_backprop],
        {"strides": strides, "rates": rates, "padding": padding},
        name,
        device,
    )
    return result


def dilation2d_backprop_input(
    input: _w.TensorLike,
    filter: _w.TensorLike,
    out_backprop: _w.TensorLike,
    strides: _abc.Sequence[int],
    rates: _abc.Sequence[int],
    padding: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Dilation2DBackpropInput",
        [input, filter, out_backprop],
        {"strides": strides, "rates": rates, "padding": padding},
        name,
        device,
    )
    return result


def div(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Div", [x, y], {}, name, device)
    return result


def div_no_nan(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("DivNoNan", [x, y], {}, name, device)
    return result


def dynamic_partition(
    data: _w.TensorLike,
    partitions: _w.TensorLike,
    num_partitions: int,
    *,
    name: str | None = None,
    device: str | None = None,
) -> list[_w.Tensor]:
    result: list[_w.Tensor] = _w.apply(
        "DynamicPartition",
        [data, partitions],
        {"num_partitions": num_partitions},
        name,
        device,
    )
    return result


def dynamic_stitch(
    indices: _abc.Sequence[_w.TensorLike],
    data: _abc.Sequence[_w.TensorLike],
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("DynamicStitch", [indices, data], {}, name, device)
    return result


def einsum(
    inputs: _abc.Sequence[_w.TensorLike],
    equation: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Einsum", [inputs], {"equation": equation}, name, device)
    return result


def elu(
    features: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Elu", [features], {}, name, device)
    return result


def elu_grad(
    gradients: _w.TensorLike,
    outputs: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("EluGrad", [gradients, outputs], {}, name, device)
    return result


def empty(
    shape: _w.TensorLike,
    dtype: _w.DTypeLike,
    *,
    init: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Empty", [shape], {"dtype": dtype, "init": init}, name, device)
    return result


def empty_tensor_list(
    element_shape: _w.TensorLike,
    max_num_elements: _w.TensorLike,
    element_dtype: _w.DTypeLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "EmptyTensorList",
        [element_shape, max_num_elements],
        {"element_dtype": element_dtype},
        name,
        device,
    )
    return result


def encode_base64(
    input: _w.TensorLike,
    *,
    pad: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("EncodeBase64", [input], {"pad": pad}, name, device)
    return result


def encode_wav(
    audio: _w.TensorLike,
    sample_rate: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("EncodeWav", [audio, sample_rate], {}, name, device)
    return result


def ensure_shape(
    input: _w.TensorLike,
    shape: _w.Shape,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("EnsureShape", [input], {"shape": shape}, name, device)
    return result


def equal(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    incompatible_shape_error: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Equal",
        [x, y],
        {"incompatible_shape_error": incompatible_shape_error},
        name,
        device,
    )
    return result


def erf(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Erf", [x], {}, name, device)
    return result


def erfc(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Erfc", [x], {}, name, device)
    return result


def erfinv(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Erfinv", [x], {}, name, device)
    return result


def euclidean_norm(
    input: _w.TensorLike,
    reduction_indices: _w.TensorLike,
    *,
    keep_dims: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "EuclideanNorm",
        [input, reduction_indices],
        {"keep_dims": keep_dims},
        name,
        device,
    )
    return result


def exp(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Exp", [x], {}, name, device)
    return result


def expand_dims(
    input: _w.TensorLike,
    dim: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("ExpandDims", [input, dim], {}, name, device)
    return result


def expm1(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Expm1", [x], {}, name, device)
    return result


def extract_image_patches(
    images: _w.TensorLike,
    ksizes: _abc.Sequence[int],
    strides: _abc.Sequence[int],
    rates: _abc.Sequence[int],
    padding: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ExtractImagePatches",
        [images],
        {"ksizes": ksizes, "strides": strides, "rates": rates, "padding": padding},
        name,
        device,
    )
    return result


def extract_jpeg_shape(
    contents: _w.TensorLike,
    *,
    output_type: _w.DTypeLike = "int32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ExtractJpegShape",
        [contents],
        {"output_type": output_type},
        name,
        device,
    )
    return result


def extract_volume_patches(
    input: _w.TensorLike,
    ksizes: _abc.Sequence[int],
    strides: _abc.Sequence[int],
    padding: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ExtractVolumePatches",
        [input],
        {"ksizes": ksizes, "strides": strides, "padding": padding},
        name,
        device,
    )
    return result


def fft(input: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("FFT", [input], {}, name, device)
    return result


def fft2d(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("FFT2D", [input], {}, name, device)
    return result


def fft3d(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("FFT3D", [input], {}, name, device)
    return result


def fake_param(
    dtype: _w.DTypeLike,
    shape: _w.Shape,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("FakeParam", [], {"dtype": dtype, "shape": shape}, name, device)
    return result


def fake_quant_with_min_max_args(
    inputs: _w.TensorLike,
    *,
    min: float = -6.0,
    max: float = 6.0,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "FakeQuantWithMinMaxArgs",
        [inputs],
        {"min": min, "max": max, "num_bits": num_bits, "narrow_range": narrow_range},
        name,
        device,
    )
    return result


def fake_quant_with_min_max_args_gradient(
    gradients: _w.TensorLike,
    inputs: _w.TensorLike,
    *,
    min: float = -6.0,
    max: float = 6.0,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "FakeQuantWithMinMaxArgsGradient",
        [gradients, inputs],
        {"min": min, "max": max, "num_bits": num_bits, "narrow_range": narrow_range},
        name,
        device,
    )
    return result


def fake_quant_with_min_max_vars(
    inputs: _w.TensorLike,
    min: _w.TensorLike,
    max: _w.TensorLike,
    *,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "FakeQuantWithMinMaxVars",
        [inputs, min, max],
        {"num_bits": num_bits, "narrow_range": narrow_range},
        name,
        device,
    )
    return result


def fake_quant_with_min_max_vars_gradient(
    gradients: _w.TensorLike,
    inputs: _w.TensorLike,
    min: _w.TensorLike,
    max: _w.TensorLike,
    *,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "FakeQuantWithMinMaxVarsGradient",
        [gradients, inputs, min, max],
        {"num_bits": num_bits, "narrow_range": narrow_range},
        name,
        device,
    )
    return result


def fake_quant_with_min_max_vars_per_channel(
    inputs: _w.TensorLike,
    min: _w.TensorLike,
    max: _w.TensorLike,
    *,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "FakeQuantWithMinMaxVarsPerChannel",
        [inputs, min, max],
        {"num_bits": num_bits, "narrow_range": narrow_range},
        name,
        device,
    )
    return result


def fake_quant_with_min_max_vars_per_channel_gradient(
    gradients: _w.TensorLike,
    inputs: _w.TensorLike,
    min: _w.TensorLike,
    max: _w.TensorLike,
    *,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "FakeQuantWithMinMaxVarsPerChannelGradient",
        [gradients, inputs, min, max],
        {"num_bits": num_bits, "narrow_range": narrow_range},
        name,
        device,
    )
    return result


def fill(
    dims: _w.TensorLike,
    value: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Fill", [dims, value], {}, name, device)
    return result


def finalize_dataset(
    input_dataset: _w.TensorLike,
    output_types: _abc.Sequence[_w.DTypeLike],
    output_shapes: _abc.Sequence[_w.Shape],
    *,
    has_captured_ref: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "FinalizeDataset",
        [input_dataset],
        {
            "has_captured_ref": has_captured_ref,
            "output_types": output_types,
            "output_shapes": output_shapes,
        },
        name,
        device,
    )
    return result


def fingerprint(
    data: _w.TensorLike,
    method: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Fingerprint", [data, method], {}, name, device)
    return result


def floor(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Floor", [x], {}, name, device)
    return result


def floor_div(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("FloorDiv", [x, y], {}, name, device)
    return result


def floor_mod(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("FloorMod", [x, y], {}, name, device)
    return result


def fused_batch_norm(
    x: _w.TensorLike,
    scale: _w.TensorLike,
    offset: _w.TensorLike,
    mean: _w.TensorLike,
    variance: _w.TensorLike,
    *,
    epsilon: float = 1e-04,
    exponential_avg_factor: float = 1.0,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, ...]:
    result: tuple[_w.Tensor, ...] = _w.apply(
        "FusedBatchNorm",
        [x, scale, offset, mean, variance],
        {
            "epsilon": epsilon,
            "exponential_avg_factor": exponential_avg_factor,
            "data_format": data_format,
            "is_training": is_training,
        },
        name,
        device,
    )
    return result


def fused_batch_norm_grad(
    y_backprop: _w.TensorLike,
    x: _w.TensorLike,
    scale: _w.TensorLike,
    reserve_space_1: _w.TensorLike,
    reserve_space_2: _w.TensorLike,
    *,
    epsilon: float = 1e-04,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, ...]:
    result: tuple[_w.Tensor, ...] = _w.apply(
        "FusedBatchNormGrad",
        [y_backprop, x, scale, reserve_space_1, reserve_space_2],
        {"epsilon": epsilon, "data_format": data_format, "is_training": is_training},
        name,
        device,
    )
    return result


def fused_batch_norm_grad_v2(
    y_backprop: _w.TensorLike,
    x: _w.TensorLike,
    scale: _w.TensorLike,
    reserve_space_1: _w.TensorLike,
    reserve_space_2: _w.TensorLike,
    *,
    epsilon: float = 1e-04,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, ...]:
    result: tuple[_w.Tensor, ...] = _w.apply(
        "FusedBatchNormGradV2",
        [y_backprop, x, scale, reserve_space_1, reserve_space_2],
        {"epsilon": epsilon, "data_format": data_format, "is_training": is_training},
        name,
        device,
    )
    return result


def fused_batch_norm_grad_v3(
    y_backprop: _w.TensorLike,
    x: _w.TensorLike,
    scale: _w.TensorLike,
    reserve_space_1: _w.TensorLike,
    reserve_space_2: _w.TensorLike,
    reserve_space_3: _w.TensorLike,
    *,
    epsilon: float = 1e-04,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, ...]:
    result: tuple[_w.Tensor, ...] = _w.apply(
        "FusedBatchNormGradV3",
        [y_backprop, x, scale, reserve_space_1, reserve_space_2, reserve_space_3],
        {"epsilon": epsilon, "data_format": data_format, "is_training": is_training},
        name,
        device,
    )
    return result


def fused_batch_norm_v2(
    x: _w.TensorLike,
    scale: _w.TensorLike,
    offset: _w.TensorLike,
    mean: _w.TensorLike,
    variance: _w.TensorLike,
    *,
    epsilon: float = 1e-04,
    exponential_avg_factor: float = 1.0,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, ...]:
    result: tuple[_w.Tensor, ...] = _w.apply(
        "FusedBatchNormV2",
        [x, scale, offset, mean, variance],
        {
            "epsilon": epsilon,
            "exponential_avg_factor": exponential_avg_factor,
            "data_format": data_format,
            "is_training": is_training,
        },
        name,
        device,
    )
    return result


def fused_batch_norm_v3(
    x: _w.TensorLike,
    scale: _w.TensorLike,
    offset: _w.TensorLike,
    mean: _w.TensorLike,
    variance: _w.TensorLike,
    *,
    epsilon: float = 1e-04,
    exponential_avg_factor: float = 1.0,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, ...]:
    result: tuple[_w.Tensor, ...] = _w.apply(
        "FusedBatchNormV3",
        [x, scale, offset, mean, variance],
        {
            "epsilon": epsilon,
            "exponential_avg_factor": exponential_avg_factor,
            "data_format": data_format,
            "is_training": is_training,
        },
        name,
        device,
    )
    return result


def fused_pad_conv2d(
    input: _w.TensorLike,
    paddings: _w.TensorLike,
    filter: _w.TensorLike,
    mode: str,
    strides: _abc.Sequence[int],
    padding: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "FusedPadConv2D",
        [input, paddings, filter],
        {"mode": mode, "strides": strides, "padding": padding},
        name,
        device,
    )
    return result


def fused_resize_and_pad_conv2d(
    input: _w.TensorLike,
    size: _w.TensorLike,
    paddings: _w.TensorLike,
    filter: _w.TensorLike,
    mode: str,
    strides: _abc.Sequence[int],
    padding: str,
    *,
    resize_align_corners: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "FusedResizeAndPadConv2D",
        [input, size, paddings, filter],
        {
            "resize_align_corners": resize_align_corners,
            "mode": mode,
            "strides": strides,
            "padding": padding,
        },
        name,
        device,
    )
    return result


def gru_block_cell(
    x: _w.TensorLike,
    h_prev: _w.TensorLike,
    w_ru: _w.TensorLike,
    w_c: _w.TensorLike,
    b_ru: _w.TensorLike,
    b_c: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "GRUBlockCell",
        [x, h_prev, w_ru, w_c, b_ru, b_c],
        {},
        name,
        device,
    )
    return result


def gather(
    params: _w.TensorLike,
    indices: _w.TensorLike,
    *,
    validate_indices: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Gather",
        [params, indices],
        {"validate_indices": validate_indices},
        name,
        device,
    )
    return result


def gather_nd(
    params: _w.TensorLike,
    indices: _w.TensorLike,
    *,
    bad_indices_policy: str = "",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "GatherNd",
        [params, indices],
        {"bad_indices_policy": bad_indices_policy},
        name,
        device,
    )
    return result


def gather_v2(
    params: _w.TensorLike,
    indices: _w.TensorLike,
    axis: _w.TensorLike,
    *,
    batch_dims: int = 0,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "GatherV2",
        [params, indices, axis],
        {"batch_dims": batch_dims},
        name,
        device,
    )
    return result


def greater(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Greater", [x, y], {}, name, device)
    return result


def greater_equal(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("GreaterEqual", [x, y], {}, name, device)
    return result


def guarantee_const(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("GuaranteeConst", [input], {}, name, device)
    return result


def hsv_to_rgb(
    images: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("HSVToRGB", [images], {}, name, device)
    return result


def histogram_fixed_width(
    values: _w.TensorLike,
    value_range: _w.TensorLike,
    nbins: _w.TensorLike,
    *,
    dtype: _w.DTypeLike = "int32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "HistogramFixedWidth",
        [values, value_range, nbins],
        {"dtype": dtype},
        name,
        device,
    )
    return result


def ifft(input: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("IFFT", [input], {}, name, device)
    return result


def ifft2d(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("IFFT2D", [input], {}, name, device)
    return result


def ifft3d(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("IFFT3D", [input], {}, name, device)
    return result


def irfft(
    input: _w.TensorLike,
    fft_length: _w.TensorLike,
    *,
    Treal: _w.DTypeLike = "float32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("IRFFT", [input, fft_length], {"Treal": Treal}, name, device)
    return result


def irfft2d(
    input: _w.TensorLike,
    fft_length: _w.TensorLike,
    *,
    Treal: _w.DTypeLike = "float32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("IRFFT2D", [input, fft_length], {"Treal": Treal}, name, device)
    return result


def irfft3d(
    input: _w.TensorLike,
    fft_length: _w.TensorLike,
    *,
    Treal: _w.DTypeLike = "float32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("IRFFT3D", [input, fft_length], {"Treal": Treal}, name, device)
    return result


def identity(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Identity", [input], {}, name, device)
    return result


def identity_n(
    input: _abc.Sequence[_w.TensorLike],
    *,
    name: str | None = None,
    device: str | None = None,
) -> list[_w.Tensor]:
    result: list[_w.Tensor] = _w.apply("IdentityN", [input], {}, name, device)
    return result


def igamma(
    a: _w.TensorLike,
    x: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Igamma", [a, x], {}, name, device)
    return result


def igamma_grad_a(
    a: _w.TensorLike,
    x: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("IgammaGradA", [a, x], {}, name, device)
    return result


def igammac(
    a: _w.TensorLike,
    x: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Igammac", [a, x], {}, name, device)
    return result


def imag(
    input: _w.TensorLike,
    *,
    Tout: _w.DTypeLike = "float32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Imag", [input], {"Tout": Tout}, name, device)
    return result


def image_projective_transform_v2(
    images: _w.TensorLike,
    transforms: _w.TensorLike,
    output_shape: _w.TensorLike,
    interpolation: str,
    *,
    fill_mode: str = "CONSTANT",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ImageProjectiveTransformV2",
        [images, transforms, output_shape],
        {"interpolation": interpolation, "fill_mode": fill_mode},
        name,
        device,
    )
    return result


def image_projective_transform_v3(
    images: _w.TensorLike,
    transforms: _w.TensorLike,
    output_shape: _w.TensorLike,
    fill_value: _w.TensorLike,
    interpolation: str,
    *,
    fill_mode: str = "CONSTANT",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ImageProjectiveTransformV3",
        [images, transforms, output_shape, fill_value],
        {"interpolation": interpolation, "fill_mode": fill_mode},
        name,
        device,
    )
    return result


def in_top_k(
    predictions: _w.TensorLike,
    targets: _w.TensorLike,
    k: int,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("InTopK", [predictions, targets], {"k": k}, name, device)
    return result


def in_top_k_v2(
    predictions: _w.TensorLike,
    targets: _w.TensorLike,
    k: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("InTopKV2", [predictions, targets, k], {}, name, device)
    return result


def infeed_dequeue(
    dtype: _w.DTypeLike,
    shape: _w.Shape,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "InfeedDequeue",
        [],
        {"dtype": dtype, "shape": shape},
        name,
        device,
    )
    return result


def infeed_dequeue_tuple(
    dtypes: _abc.Sequence[_w.DTypeLike],
    shapes: _abc.Sequence[_w.Shape],
    *,
    name: str | None = None,
    device: str | None = None,
) -> list[_w.Tensor]:
    result: list[_w.Tensor] = _w.apply(
        "InfeedDequeueTuple",
        [],
        {"dtypes": dtypes, "shapes": shapes},
        name,
        device,
    )
    return result


def initialize_table_from_text_file_v2(
    table_handle: _w.TensorLike,
    filename: _w.TensorLike,
    key_index: int,
    value_index: int,
    *,
    vocab_size: int = -1,
    delimiter: str = "\t",
    offset: int = 0,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "InitializeTableFromTextFileV2",
        [table_handle, filename],
        {
            "key_index": key_index,
            "value_index": value_index,
            "vocab_size": vocab_size,
            "delimiter": delimiter,
            "offset": offset,
        },
        name,
        device,
    )


def initialize_table_v2(
    table_handle: _w.TensorLike,
    keys: _w.TensorLike,
    values: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("InitializeTableV2", [table_handle, keys, values], {}, name, device)


def inplace_add(
    x: _w.TensorLike,
    i: _w.TensorLike,
    v: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("InplaceAdd", [x, i, v], {}, name, device)
    return result


def inplace_sub(
    x: _w.TensorLike,
    i: _w.TensorLike,
    v: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("InplaceSub", [x, i, v], {}, name, device)
    return result


def inplace_update(
    x: _w.TensorLike,
    i: _w.TensorLike,
    v: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("InplaceUpdate", [x, i, v], {}, name, device)
    return result


def inv(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Inv", [x], {}, name, device)
    return result


def inv_grad(
    y: _w.TensorLike,
    dy: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("InvGrad", [y, dy], {}, name, device)
    return result


def invert(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Invert", [x], {}, name, device)
    return result


def invert_permutation(
    x: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("InvertPermutation", [x], {}, name, device)
    return result


def is_finite(
    x: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("IsFinite", [x], {}, name, device)
    return result


def is_inf(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("IsInf", [x], {}, name, device)
    return result


def is_nan(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("IsNan", [x], {}, name, device)
    return result


def iterator_get_next(
    iterator: _w.TensorLike,
    output_types: _abc.Sequence[_w.DTypeLike],
    output_shapes: _abc.Sequence[_w.Shape],
    *,
    name: str | None = None,
    device: str | None = None,
) -> list[_w.Tensor]:
    result: list[_w.Tensor] = _w.apply(
        "IteratorGetNext",
        [iterator],
        {"output_types": output_types, "output_shapes": output_shapes},
        name,
        device,
    )
    return result


def iterator_get_next_as_optional(
    iterator: _w.TensorLike,
    output_types: _abc.Sequence[_w.DTypeLike],
    output_shapes: _abc.Sequence[_w.Shape],
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "IteratorGetNextAsOptional",
        [iterator],
        {"output_types": output_types, "output_shapes": output_shapes},
        name,
        device,
    )
    return result


def l2_loss(t: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("L2Loss", [t], {}, name, device)
    return result


def lrn(
    input: _w.TensorLike,
    *,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "LRN",
        [input],
        {"depth_radius": depth_radius, "bias": bias, "alpha": alpha, "beta": beta},
        name,
        device,
    )
    return result


def lrn_grad(
    input_grads: _w.TensorLike,
    input_image: _w.TensorLike,
    output_image: _w.TensorLike,
    *,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "LRNGrad",
        [input_grads, input_image, output_image],
        {"depth_radius": depth_radius, "bias": bias, "alpha": alpha, "beta": beta},
        name,
        device,
    )
    return result


def lstm_block_cell(
    x: _w.TensorLike,
    cs_prev: _w.TensorLike,
    h_prev: _w.TensorLike,
    w: _w.TensorLike,
    wci: _w.TensorLike,
    wcf: _w.TensorLike,
    wco: _w.TensorLike,
    b: _w.TensorLike,
    *,
    forget_bias: float = 1.0,
    cell_clip: float = 3.0,
    use_peephole: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, ...]:
    result: tuple[_w.Tensor, ...] = _w.apply(
        "LSTMBlockCell",
        [x, cs_prev, h_prev, w, wci, wcf, wco, b],
        {"forget_bias": forget_bias, "cell_clip": cell_clip, "use_peephole": use_peephole},
        name,
        device,
    )
    return result


def leaky_relu(
    features: _w.TensorLike,
    *,
    alpha: float = 0.2,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("LeakyRelu", [features], {"alpha": alpha}, name, device)
    return result


def leaky_relu_grad(
    gradients: _w.TensorLike,
    features: _w.TensorLike,
    *,
    alpha: float = 0.2,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "LeakyReluGrad",
        [gradients, features],
        {"alpha": alpha},
        name,
        device,
    )
    return result


def left_shift(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("LeftShift", [x, y], {}, name, device)
    return result


def less(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Less", [x, y], {}, name, device)
    return result


def less_equal(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("LessEqual", [x, y], {}, name, device)
    return result


def lgamma(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Lgamma", [x], {}, name, device)
    return result


def lin_space(
    start: _w.TensorLike,
    stop: _w.TensorLike,
    num: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("LinSpace", [start, stop, num], {}, name, device)
    return result


def list_diff(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    out_idx: _w.DTypeLike = "int32",
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "ListDiff",
        [x, y],
        {"out_idx": out_idx},
        name,
        device,
    )
    return result


def log(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Log", [x], {}, name, device)
    return result


def log1p(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Log1p", [x], {}, name, device)
    return result


def log_matrix_determinant(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "LogMatrixDeterminant",
        [input],
        {},
        name,
        device,
    )
    return result


def log_softmax(
    logits: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("LogSoftmax", [logits], {}, name, device)
    return result


def logical_and(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("LogicalAnd", [x, y], {}, name, device)
    return result


def logical_not(
    x: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("LogicalNot", [x], {}, name, device)
    return result


def logical_or(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("LogicalOr", [x, y], {}, name, device)
    return result


def lookup_table_export_v2(
    table_handle: _w.TensorLike,
    Tkeys: _w.DTypeLike,
    Tvalues: _w.DTypeLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "LookupTableExportV2",
        [table_handle],
        {"Tkeys": Tkeys, "Tvalues": Tvalues},
        name,
        device,
    )
    return result


def lookup_table_find_v2(
    table_handle: _w.TensorLike,
    keys: _w.TensorLike,
    default_value: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "LookupTableFindV2",
        [table_handle, keys, default_value],
        {},
        name,
        device,
    )
    return result


def lookup_table_import_v2(
    table_handle: _w.TensorLike,
    keys: _w.TensorLike,
    values: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("LookupTableImportV2", [table_handle, keys, values], {}, name, device)


def lookup_table_insert_v2(
    table_handle: _w.TensorLike,
    keys: _w.TensorLike,
    values: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("LookupTableInsertV2", [table_handle, keys, values], {}, name, device)


def lookup_table_remove_v2(
    table_handle: _w.TensorLike,
    keys: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("LookupTableRemoveV2", [table_handle, keys], {}, name, device)


def lookup_table_size_v2(
    table_handle: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("LookupTableSizeV2", [table_handle], {}, name, device)
    return result


def lower_bound(
    sorted_inputs: _w.TensorLike,
    values: _w.TensorLike,
    *,
    out_type: _w.DTypeLike = "int32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "LowerBound",
        [sorted_inputs, values],
        {"out_type": out_type},
        name,
        device,
    )
    return result


def lu(
    input: _w.TensorLike,
    *,
    output_idx_type: _w.DTypeLike = "int32",
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "Lu",
        [input],
        {"output_idx_type": output_idx_type},
        name,
        device,
    )
    return result


def make_iterator(
    dataset: _w.TensorLike,
    iterator: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("MakeIterator", [dataset, iterator], {}, name, device)


def mat_mul(
    a: _w.TensorLike,
    b: _w.TensorLike,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    grad_a: bool = False,
    grad_b: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "MatMul",
        [a, b],
        {
            "transpose_a": transpose_a,
            "transpose_b": transpose_b,
            "grad_a": grad_a,
            "grad_b": grad_b,
        },
        name,
        device,
    )
    return result


def matrix_band_part(
    input: _w.TensorLike,
    num_lower: _w.TensorLike,
    num_upper: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("MatrixBandPart", [input, num_lower, num_upper], {}, name, device)
    return result


def matrix_determinant(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("MatrixDeterminant", [input], {}, name, device)
    return result


def matrix_diag(
    diagonal: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("MatrixDiag", [diagonal], {}, name, device)
    return result


def matrix_diag_part(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("MatrixDiagPart", [input], {}, name, device)
    return result


def matrix_diag_part_v2(
    input: _w.TensorLike,
    k: _w.TensorLike,
    padding_value: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("MatrixDiagPartV2", [input, k, padding_value], {}, name, device)
    return result


def matrix_diag_part_v3(
    input: _w.TensorLike,
    k: _w.TensorLike,
    padding_value: _w.TensorLike,
    *,
    align: str = "RIGHT_LEFT",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "MatrixDiagPartV3",
        [input, k, padding_value],
        {"align": align},
        name,
        device,
    )
    return result


def matrix_diag_v2(
    diagonal: _w.TensorLike,
    k: _w.TensorLike,
    num_rows: _w.TensorLike,
    num_cols: _w.TensorLike,
    padding_value: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "MatrixDiagV2",
        [diagonal, k, num_rows, num_cols, padding_value],
        {},
        name,
        device,
    )
    return result


def matrix_diag_v3(
    diagonal: _w.TensorLike,
    k: _w.TensorLike,
    num_rows: _w.TensorLike,
    num_cols: _w.TensorLike,
    padding_value: _w.TensorLike,
    *,
    align: str = "RIGHT_LEFT",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "MatrixDiagV3",
        [diagonal, k, num_rows, num_cols, padding_value],
        {"align": align},
        name,
        device,
    )
    return result


def matrix_inverse(
    input: _w.TensorLike,
    *,
    adjoint: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("MatrixInverse", [input], {"adjoint": adjoint}, name, device)
    return result


def matrix_set_diag(
    input: _w.TensorLike,
    diagonal: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("MatrixSetDiag", [input, diagonal], {}, name, device)
    return result


def matrix_set_diag_v2(
    input: _w.TensorLike,
    diagonal: _w.TensorLike,
    k: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("MatrixSetDiagV2", [input, diagonal, k], {}, name, device)
    return result


def matrix_set_diag_v3(
    input: _w.TensorLike,
    diagonal: _w.TensorLike,
    k: _w.TensorLike,
    *,
    align: str = "RIGHT_LEFT",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "MatrixSetDiagV3",
        [input, diagonal, k],
        {"align": align},
        name,
        device,
    )
    return result


def matrix_solve(
    matrix: _w.TensorLike,
    rhs: _w.TensorLike,
    *,
    adjoint: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("MatrixSolve", [matrix, rhs], {"adjoint": adjoint}, name, device)
    return result


def matrix_solve_ls(
    matrix: _w.TensorLike,
    rhs: _w.TensorLike,
    l2_regularizer: _w.TensorLike,
    *,
    fast: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "MatrixSolveLs",
        [matrix, rhs, l2_regularizer],
        {"fast": fast},
        name,
        device,
    )
    return result


def matrix_square_root(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("MatrixSquareRoot", [input], {}, name, device)
    return result


def matrix_triangular_solve(
    matrix: _w.TensorLike,
    rhs: _w.TensorLike,
    *,
    lower: bool = True,
    adjoint: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "MatrixTriangularSolve",
        [matrix, rhs],
        {"lower": lower, "adjoint": adjoint},
        name,
        device,
    )
    return result


def max(
    input: _w.TensorLike,
    reduction_indices: _w.TensorLike,
    *,
    keep_dims: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Max",
        [input, reduction_indices],
        {"keep_dims": keep_dims},
        name,
        device,
    )
    return result


def max_pool(
    input: _w.TensorLike,
    ksize: _abc.Sequence[int],
    strides: _abc.Sequence[int],
    padding: str,
    *,
    explicit_paddings: _abc.Sequence[int] = (),
    data_format: str = "NHWC",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "MaxPool",
        [input],
        {
            "ksize": ksize,
            "strides": strides,
            "padding": padding,
            "explicit_paddings": explicit_paddings,
            "data_format": data_format,
        },
        name,
        device,
    )
    return result


def max_pool3d(
    input: _w.TensorLike,
    ksize: _abc.Sequence[int],
    strides: _abc.Sequence[int],
    padding: str,
    *,
    data_format: str = "NDHWC",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "MaxPool3D",
        [input],
        {"ksize": ksize, "strides": strides, "padding": padding, "data_format": data_format},
        name,
        device,
    )
    return result


def max_pool3d_grad(
    orig_input: _w.TensorLike,
    orig_output: _w.TensorLike,
    grad: _w.TensorLike,
    ksize: _abc.Sequence[int],
    strides: _abc.Sequence[int],
    padding: str,
    *,
    data_format: str = "NDHWC",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "MaxPool3DGrad",
        [orig_input, orig_output, grad],
        {"ksize": ksize, "strides": strides, "padding": padding, "data_format": data_format},
        name,
        device,
    )
    return result


def max_pool3d_grad_grad(
    orig_input: _w.TensorLike,
    orig_output: _w.TensorLike,
    grad: _w.TensorLike,
    ksize: _abc.Sequence[int],
    strides: _abc.Sequence[int],
    padding: str,
    *,
    data_format: str = "NDHWC",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "MaxPool3DGradGrad",
        [orig_input, orig_output, grad],
        {"ksize": ksize, "strides": strides, "padding": padding, "data_format": data_format},
        name,
        device,
    )
    return result


def max_pool_grad(
    orig_input: _w.TensorLike,
    orig_output: _w.TensorLike,
    grad: _w.TensorLike,
    ksize: _abc.Sequence[int],
    strides: _abc.Sequence[int],
    padding: str,
    *,
    explicit_paddings: _abc.Sequence[int] = (),
    data_format: str = "NHWC",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "MaxPoolGrad",
        [orig_input, orig_output, grad],
        {
            "ksize": ksize,
            "strides": strides,
            "padding": padding,
            "explicit_paddings": explicit_paddings,
            "data_format": data_format,
        },
        name,
        device,
    )
    return result


def max_pool_grad_grad(
    orig_input: _w.TensorLike,
    orig_output: _w.TensorLike,
    grad: _w.TensorLike,
    ksize: _abc.Sequence[int],
    strides: _abc.Sequence[int],
    padding: str,
    *,
    data_format: str = "NHWC",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "MaxPoolGradGrad",
        [orig_input, orig_output, grad],
        {"ksize": ksize, "strides": strides, "padding": padding, "data_format": data_format},
        name,
        device,
    )
    return result


def max_pool_grad_grad_v2(
    orig_input: _w.TensorLike,
    orig_output: _w.TensorLike,
    grad: _w.TensorLike,
    ksize: _w.TensorLike,
    strides: _w.TensorLike,
    padding: str,
    *,
    data_format: str = "NHWC",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "MaxPoolGradGradV2",
        [orig_input, orig_output, grad, ksize, strides],
        {"padding": padding, "data_format": data_format},
        name,
        device,
    )
    return result


def max_pool_grad_v2(
    orig_input: _w.TensorLike,
    orig_output: _w.TensorLike,
    grad: _w.TensorLike,
    ksize: _w.TensorLike,
    strides: _w.TensorLike,
    padding: str,
    *,
    data_format: str = "NHWC",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "MaxPoolGradV2",
        [orig_input, orig_output, grad, ksize, strides],
        {"padding": padding, "data_format": data_format},
        name,
        device,
    )
    return result


def max_pool_grad_with_argmax(
    input: _w.TensorLike,
    grad: _w.TensorLike,
    argmax: _w.TensorLike,
    ksize: _abc.Sequence[int],
    strides: _abc.Sequence[int],
    padding: str,
    *,
    include_batch_in_index: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "MaxPoolGradWithArgmax",
        [input, grad, argmax],
        {
            "ksize": ksize,
            "strides": strides,
            "padding": padding,
            "include_batch_in_index": include_batch_in_index,
        },
        name,
        device,
    )
    return result


def max_pool_v2(
    input: _w.TensorLike,
    ksize: _w.TensorLike,
    strides: _w.TensorLike,
    padding: str,
    *,
    data_format: str = "NHWC",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "MaxPoolV2",
        [input, ksize, strides],
        {"padding": padding, "data_format": data_format},
        name,
        device,
    )
    return result


def max_pool_with_argmax(
    input: _w.TensorLike,
    ksize: _abc.Sequence[int],
    strides: _abc.Sequence[int],
    padding: str,
    *,
    Targmax: _w.DTypeLike = "int64",
    include_batch_in_index: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "MaxPoolWithArgmax",
        [input],
        {
            "ksize": ksize,
            "strides": strides,
            "Targmax": Targmax,
            "padding": padding,
            "include_batch_in_index": include_batch_in_index,
        },
        name,
        device,
    )
    return result


def maximum(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Maximum", [x, y], {}, name, device)
    return result


def mean(
    input: _w.TensorLike,
    reduction_indices: _w.TensorLike,
    *,
    keep_dims: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Mean",
        [input, reduction_indices],
        {"keep_dims": keep_dims},
        name,
        device,
    )
    return result


def mfcc(
    spectrogram: _w.TensorLike,
    sample_rate: _w.TensorLike,
    *,
    upper_frequency_limit: float = 4000.0,
    lower_frequency_limit: float = 20.0,
    filterbank_channel_count: int = 40,
    dct_coefficient_count: int = 13,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Mfcc",
        [spectrogram, sample_rate],
        {
            "upper_frequency_limit": upper_frequency_limit,
            "lower_frequency_limit": lower_frequency_limit,
            "filterbank_channel_count": filterbank_channel_count,
            "dct_coefficient_count": dct_coefficient_count,
        },
        name,
        device,
    )
    return result


def min(
    input: _w.TensorLike,
    reduction_indices: _w.TensorLike,
    *,
    keep_dims: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Min",
        [input, reduction_indices],
        {"keep_dims": keep_dims},
        name,
        device,
    )
    return result


def minimum(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Minimum", [x, y], {}, name, device)
    return result


def mirror_pad(
    input: _w.TensorLike,
    paddings: _w.TensorLike,
    mode: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("MirrorPad", [input, paddings], {"mode": mode}, name, device)
    return result


def mirror_pad_grad(
    input: _w.TensorLike,
    paddings: _w.TensorLike,
    mode: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("MirrorPadGrad", [input, paddings], {"mode": mode}, name, device)
    return result


def mod(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Mod", [x, y], {}, name, device)
    return result


def mul(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Mul", [x, y], {}, name, device)
    return result


def mul_no_nan(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("MulNoNan", [x, y], {}, name, device)
    return result


def multinomial(
    logits: _w.TensorLike,
    num_samples: _w.TensorLike,
    *,
    seed: int = 0,
    seed2: int = 0,
    output_dtype: _w.DTypeLike = "int64",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Multinomial",
        [logits, num_samples],
        {"seed": seed, "seed2": seed2, "output_dtype": output_dtype},
        name,
        device,
    )
    return result


def ndtri(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Ndtri", [x], {}, name, device)
    return result


def neg(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Neg", [x], {}, name, device)
    return result


def next_after(
    x1: _w.TensorLike,
    x2: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("NextAfter", [x1, x2], {}, name, device)
    return result


def non_max_suppression(
    boxes: _w.TensorLike,
    scores: _w.TensorLike,
    max_output_size: _w.TensorLike,
    *,
    iou_threshold: float = 0.5,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "NonMaxSuppression",
        [boxes, scores, max_output_size],
        {"iou_threshold": iou_threshold},
        name,
        device,
    )
    return result


def non_max_suppression_v2(
    boxes: _w.TensorLike,
    scores: _w.TensorLike,
    max_output_size: _w.TensorLike,
    iou_threshold: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "NonMaxSuppressionV2",
        [boxes, scores, max_output_size, iou_threshold],
        {},
        name,
        device,
    )
    return result


def non_max_suppression_v3(
    boxes: _w.TensorLike,
    scores: _w.TensorLike,
    max_output_size: _w.TensorLike,
    iou_threshold: _w.TensorLike,
    score_threshold: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "NonMaxSuppressionV3",
        [boxes, scores, max_output_size, iou_threshold, score_threshold],
        {},
        name,
        device,
    )
    return result


def non_max_suppression_v4(
    boxes: _w.TensorLike,
    scores: _w.TensorLike,
    max_output_size: _w.TensorLike,
    iou_threshold: _w.TensorLike,
    score_threshold: _w.TensorLike,
    *,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "NonMaxSuppressionV4",
        [boxes, scores, max_output_size, iou_threshold, score_threshold],
        {"pad_to_max_output_size": pad_to_max_output_size},
        name,
        device,
    )
    return result


def non_max_suppression_v5(
    boxes: _w.TensorLike,
    scores: _w.TensorLike,
    max_output_size: _w.TensorLike,
    iou_threshold: _w.TensorLike,
    score_threshold: _w.TensorLike,
    soft_nms_sigma: _w.TensorLike,
    *,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "NonMaxSuppressionV5",
        [boxes, scores, max_output_size, iou_threshold, score_threshold, soft_nms_sigma],
        {"pad_to_max_output_size": pad_to_max_output_size},
        name,
        device,
    )
    return result


def non_max_suppression_with_overlaps(
    overlaps: _w.TensorLike,
    scores: _w.TensorLike,
    max_output_size: _w.TensorLike,
    overlap_threshold: _w.TensorLike,
    score_threshold: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "NonMaxSuppressionWithOverlaps",
        [overlaps, scores, max_output_size, overlap_threshold, score_threshold],
        {},
        name,
        device,
    )
    return result


def not_equal(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    incompatible_shape_error: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "NotEqual",
        [x, y],
        {"incompatible_shape_error": incompatible_shape_error},
        name,
        device,
    )
    return result


def nth_element(
    input: _w.TensorLike,
    n: _w.TensorLike,
    *,
    reverse: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("NthElement", [input, n], {"reverse": reverse}, name, device)
    return result


def one_hot(
    indices: _w.TensorLike,
    depth: _w.TensorLike,
    on_value: _w.TensorLike,
    off_value: _w.TensorLike,
    *,
    axis: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "OneHot",
        [indices, depth, on_value, off_value],
        {"axis": axis},
        name,
        device,
    )
    return result


def ones_like(
    x: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("OnesLike", [x], {}, name, device)
    return result


def optional_from_value(
    components: _abc.Sequence[_w.TensorLike],
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("OptionalFromValue", [components], {}, name, device)
    return result


def optional_get_value(
    optional: _w.TensorLike,
    output_types: _abc.Sequence[_w.DTypeLike],
    output_shapes: _abc.Sequence[_w.Shape],
    *,
    name: str | None = None,
    device: str | None = None,
) -> list[_w.Tensor]:
    result: list[_w.Tensor] = _w.apply(
        "OptionalGetValue",
        [optional],
        {"output_types": output_types, "output_shapes": output_shapes},
        name,
        device,
    )
    return result


def optional_has_value(
    optional: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("OptionalHasValue", [optional], {}, name, device)
    return result


def optional_none(*, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("OptionalNone", [], {}, name, device)
    return result


def options_dataset(
    input_dataset: _w.TensorLike,
    serialized_options: str,
    output_types: _abc.Sequence[_w.DTypeLike],
    output_shapes: _abc.Sequence[_w.Shape],
    *,
    metadata: str = "",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "OptionsDataset",
        [input_dataset],
        {
            "serialized_options": serialized_options,
            "output_types": output_types,
            "output_shapes": output_shapes,
            "metadata": metadata,
        },
        name,
        device,
    )
    return result


def outfeed_enqueue(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("OutfeedEnqueue", [input], {}, name, device)


def outfeed_enqueue_tuple(
    inputs: _abc.Sequence[_w.TensorLike],
    *,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("OutfeedEnqueueTuple", [inputs], {}, name, device)


def pack(
    values: _abc.Sequence[_w.TensorLike],
    *,
    axis: int = 0,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Pack", [values], {"axis": axis}, name, device)
    return result


def pad(
    input: _w.TensorLike,
    paddings: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Pad", [input, paddings], {}, name, device)
    return result


def pad_v2(
    input: _w.TensorLike,
    paddings: _w.TensorLike,
    constant_values: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("PadV2", [input, paddings, constant_values], {}, name, device)
    return result


def parallel_concat(
    values: _abc.Sequence[_w.TensorLike],
    shape: _w.Shape,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("ParallelConcat", [values], {"shape": shape}, name, device)
    return result


def parallel_dynamic_stitch(
    indices: _abc.Sequence[_w.TensorLike],
    data: _abc.Sequence[_w.TensorLike],
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("ParallelDynamicStitch", [indices, data], {}, name, device)
    return result


def parameterized_truncated_normal(
    shape: _w.TensorLike,
    means: _w.TensorLike,
    stdevs: _w.TensorLike,
    minvals: _w.TensorLike,
    maxvals: _w.TensorLike,
    *,
    seed: int = 0,
    seed2: int = 0,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ParameterizedTruncatedNormal",
        [shape, means, stdevs, minvals, maxvals],
        {"seed": seed, "seed2": seed2},
        name,
        device,
    )
    return result


def parse_example(
    serialized: _w.TensorLike,
    names: _w.TensorLike,
    sparse_keys: _abc.Sequence[_w.TensorLike],
    dense_keys: _abc.Sequence[_w.TensorLike],
    dense_defaults: _abc.Sequence[_w.TensorLike],
    sparse_types: _abc.Sequence[_w.DTypeLike],
    dense_shapes: _abc.Sequence[_w.Shape],
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[list[_w.Tensor], list[_w.Tensor], list[_w.Tensor], list[_w.Tensor]]:
    result: tuple[list[_w.Tensor], list[_w.Tensor], list[_w.Tensor], list[_w.Tensor]] = _w.apply(
        "ParseExample",
        [serialized, names, sparse_keys, dense_keys, dense_defaults],
        {"sparse_types": sparse_types, "dense_shapes": dense_shapes},
        name,
        device,
    )
    return result


def parse_example_v2(
    serialized: _w.TensorLike,
    names: _w.TensorLike,
    sparse_keys: _w.TensorLike,
    dense_keys: _w.TensorLike,
    ragged_keys: _w.TensorLike,
    dense_defaults: _abc.Sequence[_w.TensorLike],
    num_sparse: int,
    sparse_types: _abc.Sequence[_w.DTypeLike],
    ragged_value_types: _abc.Sequence[_w.DTypeLike],
    ragged_split_types: _abc.Sequence[_w.DTypeLike],
    dense_shapes: _abc.Sequence[_w.Shape],
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[list[_w.Tensor], ...]:
    result: tuple[list[_w.Tensor], ...] = _w.apply(
        "ParseExampleV2",
        [serialized, names, sparse_keys, dense_keys, ragged_keys, dense_defaults],
        {
            "num_sparse": num_sparse,
            "sparse_types": sparse_types,
            "ragged_value_types": ragged_value_types,
            "ragged_split_types": ragged_split_types,
            "dense_shapes": dense_shapes,
        },
        name,
        device,
    )
    return result


def parse_sequence_example(
    serialized: _w.TensorLike,
    debug_name: _w.TensorLike,
    context_dense_defaults: _abc.Sequence[_w.TensorLike],
    feature_list_dense_missing_assumed_empty: _abc.Sequence[str],
    context_sparse_keys: _abc.Sequence[str],
    context_dense_keys: _abc.Sequence[str],
    feature_list_sparse_keys: _abc.Sequence[str],
    feature_list_dense_keys: _abc.Sequence[str],
    *,
    Ncontext_sparse: int = 0,
    Ncontext_dense: int = 0,
    Nfeature_list_sparse: int = 0,
    Nfeature_list_dense: int = 0,
    context_sparse_types: _abc.Sequence[_w.DTypeLike] = (),
    feature_list_dense_types: _abc.Sequence[_w.DTypeLike] = (),
    context_dense_shapes: _abc.Sequence[_w.Shape] = (),
    feature_list_sparse_types: _abc.Sequence[_w.DTypeLike] = (),
    feature_list_dense_shapes: _abc.Sequence[_w.Shape] = (),
    name: str | None = None,
    device: str | None = None,
) -> tuple[list[_w.Tensor], ...]:
    result: tuple[list[_w.Tensor], ...] = _w.apply(
        "ParseSequenceExample",
        [serialized, debug_name, context_dense_defaults],
        {
            "feature_list_dense_missing_assumed_empty": feature_list_dense_missing_assumed_empty,
            "context_sparse_keys": context_sparse_keys,
            "context_dense_keys": context_dense_keys,
            "feature_list_sparse_keys": feature_list_sparse_keys,
            "feature_list_dense_keys": feature_list_dense_keys,
            "Ncontext_sparse": Ncontext_sparse,
            "Ncontext_dense": Ncontext_dense,
            "Nfeature_list_sparse": Nfeature_list_sparse,
            "Nfeature_list_dense": Nfeature_list_dense,
            "context_sparse_types": context_sparse_types,
            "feature_list_dense_types": feature_list_dense_types,
            "context_dense_shapes": context_dense_shapes,
            "feature_list_sparse_types": feature_list_sparse_types,
            "feature_list_dense_shapes": feature_list_dense_shapes,
        },
        name,
        device,
    )
    return result


def parse_sequence_example_v2(
    serialized: _w.TensorLike,
    debug_name: _w.TensorLike,
    context_sparse_keys: _w.TensorLike,
    context_dense_keys: _w.TensorLike,
    context_ragged_keys: _w.TensorLike,
    feature_list_sparse_keys: _w.TensorLike,
    feature_list_dense_keys: _w.TensorLike,
    feature_list_ragged_keys: _w.TensorLike,
    feature_list_dense_missing_assumed_empty: _w.TensorLike,
    context_dense_defaults: _abc.Sequence[_w.TensorLike],
    *,
    Ncontext_sparse: int = 0,
    context_sparse_types: _abc.Sequence[_w.DTypeLike] = (),
    context_ragged_value_types: _abc.Sequence[_w.DTypeLike] = (),
    context_ragged_split_types: _abc.Sequence[_w.DTypeLike] = (),
    context_dense_shapes: _abc.Sequence[_w.Shape] = (),
    Nfeature_list_sparse: int = 0,
    Nfeature_list_dense: int = 0,
    feature_list_dense_types: _abc.Sequence[_w.DTypeLike] = (),
    feature_list_sparse_types: _abc.Sequence[_w.DTypeLike] = (),
    feature_list_ragged_value_types: _abc.Sequence[_w.DTypeLike] = (),
    feature_list_ragged_split_types: _abc.Sequence[_w.DTypeLike] = (),
    feature_list_dense_shapes: _abc.Sequence[_w.Shape] = (),
    name: str | None = None,
    device: str | None = None,
) -> tuple[list[_w.Tensor], ...]:
    result: tuple[list[_w.Tensor], ...] = _w.apply(
        "ParseSequenceExampleV2",
        [
            serialized,
            debug_name,
            context_sparse_keys,
            context_dense_keys,
            context_ragged_keys,
            feature_list_sparse_keys,
            feature_list_dense_keys,
            feature_list_ragged_keys,
            feature_list_dense_missing_assumed_empty,
            context_dense_defaults,
        ],
        {
            "Ncontext_sparse": Ncontext_sparse,
            "context_sparse_types": context_sparse_types,
            "context_ragged_value_types": context_ragged_value_types,
            "context_ragged_split_types": context_ragged_split_types,
            "context_dense_shapes": context_dense_shapes,
            "Nfeature_list_sparse": Nfeature_list_sparse,
            "Nfeature_list_dense": Nfeature_list_dense,
            "feature_list_dense_types": feature_list_dense_types,
            "feature_list_sparse_types": feature_list_sparse_types,
            "feature_list_ragged_value_types": feature_list_ragged_value_types,
            "feature_list_ragged_split_types": feature_list_ragged_split_types,
            "feature_list_dense_shapes": feature_list_dense_shapes,
        },
        name,
        device,
    )
    return result


def parse_single_example(
    serialized: _w.TensorLike,
    dense_defaults: _abc.Sequence[_w.TensorLike],
    num_sparse: int,
    sparse_keys: _abc.Sequence[str],
    dense_keys: _abc.Sequence[str],
    sparse_types: _abc.Sequence[_w.DTypeLike],
    dense_shapes: _abc.Sequence[_w.Shape],
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[list[_w.Tensor], list[_w.Tensor], list[_w.Tensor], list[_w.Tensor]]:
    result: tuple[list[_w.Tensor], list[_w.Tensor], list[_w.Tensor], list[_w.Tensor]] = _w.apply(
        "ParseSingleExample",
        [serialized, dense_defaults],
        {
            "num_sparse": num_sparse,
            "sparse_keys": sparse_keys,
            "dense_keys": dense_keys,
            "sparse_types": sparse_types,
            "dense_shapes": dense_shapes,
        },
        name,
        device,
    )
    return result


def parse_single_sequence_example(
    serialized: _w.TensorLike,
    feature_list_dense_missing_assumed_empty: _w.TensorLike,
    context_sparse_keys: _abc.Sequence[_w.TensorLike],
    context_dense_keys: _abc.Sequence[_w.TensorLike],
    feature_list_sparse_keys: _abc.Sequence[_w.TensorLike],
    feature_list_dense_keys: _abc.Sequence[_w.TensorLike],
    context_dense_defaults: _abc.Sequence[_w.TensorLike],
    debug_name: _w.TensorLike,
    *,
    context_sparse_types: _abc.Sequence[_w.DTypeLike] = (),
    feature_list_dense_types: _abc.Sequence[_w.DTypeLike] = (),
    context_dense_shapes: _abc.Sequence[_w.Shape] = (),
    feature_list_sparse_types: _abc.Sequence[_w.DTypeLike] = (),
    feature_list_dense_shapes: _abc.Sequence[_w.Shape] = (),
    name: str | None = None,
    device: str | None = None,
) -> tuple[list[_w.Tensor], ...]:
    result: tuple[list[_w.Tensor], ...] = _w.apply(
        "ParseSingleSequenceExample",
        [
            serialized,
            feature_list_dense_missing_assumed_empty,
            context_sparse_keys,
            context_dense_keys,
            feature_list_sparse_keys,
            feature_list_dense_keys,
            context_dense_defaults,
            debug_name,
        ],
        {
            "context_sparse_types": context_sparse_types,
            "feature_list_dense_types": feature_list_dense_types,
            "context_dense_shapes": context_dense_shapes,
            "feature_list_sparse_types": feature_list_sparse_types,
            "feature_list_dense_shapes": feature_list_dense_shapes,
        },
        name,
        device,
    )
    return result


def placeholder_with_default(
    input: _w.TensorLike,
    shape: _w.Shape,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("PlaceholderWithDefault", [input], {"shape": shape}, name, device)
    return result


def polygamma(
    a: _w.TensorLike,
    x: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Polygamma", [a, x], {}, name, device)
    return result


def population_count(
    x: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("PopulationCount", [x], {}, name, device)
    return result


def pow(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Pow", [x, y], {}, name, device)
    return result


def prefetch_dataset(
    input_dataset: _w.TensorLike,
    buffer_size: _w.TensorLike,
    output_types: _abc.Sequence[_w.DTypeLike],
    output_shapes: _abc.Sequence[_w.Shape],
    *,
    slack_period: int = 0,
    legacy_autotune: bool = True,
    buffer_size_min: int = 0,
    metadata: str = "",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "PrefetchDataset",
        [input_dataset, buffer_size],
        {
            "output_types": output_types,
            "output_shapes": output_shapes,
            "slack_period": slack_period,
            "legacy_autotune": legacy_autotune,
            "buffer_size_min": buffer_size_min,
            "metadata": metadata,
        },
        name,
        device,
    )
    return result


def prevent_gradient(
    input: _w.TensorLike,
    *,
    message: str = "",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("PreventGradient", [input], {"message": message}, name, device)
    return result


def print(
    input: _w.TensorLike,
    data: _abc.Sequence[_w.TensorLike],
    *,
    message: str = "",
    first_n: int = -1,
    summarize: int = 3,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Print",
        [input, data],
        {"message": message, "first_n": first_n, "summarize": summarize},
        name,
        device,
    )
    return result


def prod(
    input: _w.TensorLike,
    reduction_indices: _w.TensorLike,
    *,
    keep_dims: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Prod",
        [input, reduction_indices],
        {"keep_dims": keep_dims},
        name,
        device,
    )
    return result


def qr(
    input: _w.TensorLike,
    *,
    full_matrices: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "Qr",
        [input],
        {"full_matrices": full_matrices},
        name,
        device,
    )
    return result


def quantize_and_dequantize(
    input: _w.TensorLike,
    *,
    signed_input: bool = True,
    num_bits: int = 8,
    range_given: bool = False,
    input_min: float = 0.0,
    input_max: float = 0.0,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "QuantizeAndDequantize",
        [input],
        {
            "signed_input": signed_input,
            "num_bits": num_bits,
            "range_given": range_given,
            "input_min": input_min,
            "input_max": input_max,
        },
        name,
        device,
    )
    return result


def quantize_and_dequantize_v2(
    input: _w.TensorLike,
    input_min: _w.TensorLike,
    input_max: _w.TensorLike,
    *,
    signed_input: bool = True,
    num_bits: int = 8,
    range_given: bool = False,
    round_mode: str = "HALF_TO_EVEN",
    narrow_range: bool = False,
    axis: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "QuantizeAndDequantizeV2",
        [input, input_min, input_max],
        {
            "signed_input": signed_input,
            "num_bits": num_bits,
            "range_given": range_given,
            "round_mode": round_mode,
            "narrow_range": narrow_range,
            "axis": axis,
        },
        name,
        device,
    )
    return result


def quantize_and_dequantize_v3(
    input: _w.TensorLike,
    input_min: _w.TensorLike,
    input_max: _w.TensorLike,
    num_bits: _w.TensorLike,
    *,
    signed_input: bool = True,
    range_given: bool = True,
    narrow_range: bool = False,
    axis: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "QuantizeAndDequantizeV3",
        [input, input_min, input_max, num_bits],
        {
            "signed_input": signed_input,
            "range_given": range_given,
            "narrow_range": narrow_range,
            "axis": axis,
        },
        name,
        device,
    )
    return result


def quantize_and_dequantize_v4(
    input: _w.TensorLike,
    input_min: _w.TensorLike,
    input_max: _w.TensorLike,
    *,
    signed_input: bool = True,
    num_bits: int = 8,
    range_given: bool = False,
    round_mode: str = "HALF_TO_EVEN",
    narrow_range: bool = False,
    axis: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "QuantizeAndDequantizeV4",
        [input, input_min, input_max],
        {
            "signed_input": signed_input,
            "num_bits": num_bits,
            "range_given": range_given,
            "round_mode": round_mode,
            "narrow_range": narrow_range,
            "axis": axis,
        },
        name,
        device,
    )
    return result


def quantize_and_dequantize_v4_grad(
    gradients: _w.TensorLike,
    input: _w.TensorLike,
    input_min: _w.TensorLike,
    input_max: _w.TensorLike,
    *,
    axis: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "QuantizeAndDequantizeV4Grad",
        [gradients, input, input_min, input_max],
        {"axis": axis},
        name,
        device,
    )
    return result


def quantize_down_and_shrink_range(
    input: _w.TensorLike,
    input_min: _w.TensorLike,
    input_max: _w.TensorLike,
    out_type: _w.DTypeLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "QuantizeDownAndShrinkRange",
        [input, input_min, input_max],
        {"out_type": out_type},
        name,
        device,
    )
    return result


def quantize_v2(
    input: _w.TensorLike,
    min_range: _w.TensorLike,
    max_range: _w.TensorLike,
    T: _w.DTypeLike,
    *,
    mode: str = "MIN_COMBINED",
    round_mode: str = "HALF_AWAY_FROM_ZERO",
    narrow_range: bool = False,
    axis: int = -1,
    ensure_minimum_range: float = 0.01,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "QuantizeV2",
        [input, min_range, max_range],
        {
            "T": T,
            "mode": mode,
            "round_mode": round_mode,
            "narrow_range": narrow_range,
            "axis": axis,
            "ensure_minimum_range": ensure_minimum_range,
        },
        name,
        device,
    )
    return result


def quantized_add(
    x: _w.TensorLike,
    y: _w.TensorLike,
    min_x: _w.TensorLike,
    max_x: _w.TensorLike,
    min_y: _w.TensorLike,
    max_y: _w.TensorLike,
    *,
    Toutput: _w.DTypeLike = "qint32",
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "QuantizedAdd",
        [x, y, min_x, max_x, min_y, max_y],
        {"Toutput": Toutput},
        name,
        device,
    )
    return result


def quantized_avg_pool(
    input: _w.TensorLike,
    min_input: _w.TensorLike,
    max_input: _w.TensorLike,
    ksize: _abc.Sequence[int],
    strides: _abc.Sequence[int],
    padding: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "QuantizedAvgPool",
        [input, min_input, max_input],
        {"ksize": ksize, "strides": strides, "padding": padding},
        name,
        device,
    )
    return result


def quantized_bias_add(
    input: _w.TensorLike,
    bias: _w.TensorLike,
    min_input: _w.TensorLike,
    max_input: _w.TensorLike,
    min_bias: _w.TensorLike,
    max_bias: _w.TensorLike,
    out_type: _w.DTypeLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "QuantizedBiasAdd",
        [input, bias, min_input, max_input, min_bias, max_bias],
        {"out_type": out_type},
        name,
        device,
    )
    return result


def quantized_concat(
    concat_dim: _w.TensorLike,
    values: _abc.Sequence[_w.TensorLike],
    input_mins: _abc.Sequence[_w.TensorLike],
    input_maxes: _abc.Sequence[_w.TensorLike],
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "QuantizedConcat",
        [concat_dim, values, input_mins, input_maxes],
        {},
        name,
        device,
    )
    return result


def quantized_conv2d(
    input: _w.TensorLike,
    filter: _w.TensorLike,
    min_input: _w.TensorLike,
    max_input: _w.TensorLike,
    min_filter: _w.TensorLike,
    max_filter: _w.TensorLike,
    strides: _abc.Sequence[int],
    padding: str,
    *,
    out_type: _w.DTypeLike = "qint32",
    dilations: _abc.Sequence[int] = (1, 1, 1, 1),
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "QuantizedConv2D",
        [input, filter, min_input, max_input, min_filter, max_filter],
        {"out_type": out_type, "strides": strides, "padding": padding, "dilations": dilations},
        name,
        device,
    )
    return result


def quantized_mat_mul(
    a: _w.TensorLike,
    b: _w.TensorLike,
    min_a: _w.TensorLike,
    max_a: _w.TensorLike,
    min_b: _w.TensorLike,
    max_b: _w.TensorLike,
    *,
    Toutput: _w.DTypeLike = "qint32",
    transpose_a: bool = False,
    transpose_b: bool = False,
    Tactivation: _w.DTypeLike = "quint8",
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "QuantizedMatMul",
        [a, b, min_a, max_a, min_b, max_b],
        {
            "Toutput": Toutput,
            "transpose_a": transpose_a,
            "transpose_b": transpose_b,
            "Tactivation": Tactivation,
        },
        name,
        device,
    )
    return result


def quantized_max_pool(
    input: _w.TensorLike,
    min_input: _w.TensorLike,
    max_input: _w.TensorLike,
    ksize: _abc.Sequence[int],
    strides: _abc.Sequence[int],
    padding: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "QuantizedMaxPool",
        [input, min_input, max_input],
        {"ksize": ksize, "strides": strides, "padding": padding},
        name,
        device,
    )
    return result


def quantized_mul(
    x: _w.TensorLike,
    y: _w.TensorLike,
    min_x: _w.TensorLike,
    max_x: _w.TensorLike,
    min_y: _w.TensorLike,
    max_y: _w.TensorLike,
    *,
    Toutput: _w.DTypeLike = "qint32",
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "QuantizedMul",
        [x, y, min_x, max_x, min_y, max_y],
        {"Toutput": Toutput},
        name,
        device,
    )
    return result


def quantized_relu(
    features: _w.TensorLike,
    min_features: _w.TensorLike,
    max_features: _w.TensorLike,
    *,
    out_type: _w.DTypeLike = "quint8",
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "QuantizedRelu",
        [features, min_features, max_features],
        {"out_type": out_type},
        name,
        device,
    )
    return result


def quantized_relu6(
    features: _w.TensorLike,
    min_features: _w.TensorLike,
    max_features: _w.TensorLike,
    *,
    out_type: _w.DTypeLike = "quint8",
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "QuantizedRelu6",
        [features, min_features, max_features],
        {"out_type": out_type},
        name,
        device,
    )
    return result


def quantized_reshape(
    tensor: _w.TensorLike,
    shape: _w.TensorLike,
    input_min: _w.TensorLike,
    input_max: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "QuantizedReshape",
        [tensor, shape, input_min, input_max],
        {},
        name,
        device,
    )
    return result


def quantized_resize_bilinear(
    images: _w.TensorLike,
    size: _w.TensorLike,
    min: _w.TensorLike,
    max: _w.TensorLike,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "QuantizedResizeBilinear",
        [images, size, min, max],
        {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers},
        name,
        device,
    )
    return result


def rfft(
    input: _w.TensorLike,
    fft_length: _w.TensorLike,
    *,
    Tcomplex: _w.DTypeLike = "complex64",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("RFFT", [input, fft_length], {"Tcomplex": Tcomplex}, name, device)
    return result


def rfft2d(
    input: _w.TensorLike,
    fft_length: _w.TensorLike,
    *,
    Tcomplex: _w.DTypeLike = "complex64",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "RFFT2D",
        [input, fft_length],
        {"Tcomplex": Tcomplex},
        name,
        device,
    )
    return result


def rfft3d(
    input: _w.TensorLike,
    fft_length: _w.TensorLike,
    *,
    Tcomplex: _w.DTypeLike = "complex64",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "RFFT3D",
        [input, fft_length],
        {"Tcomplex": Tcomplex},
        name,
        device,
    )
    return result


def rgb_to_hsv(
    images: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("RGBToHSV", [images], {}, name, device)
    return result


def ragged_bincount(
    splits: _w.TensorLike,
    values: _w.TensorLike,
    size: _w.TensorLike,
    weights: _w.TensorLike,
    *,
    binary_output: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "RaggedBincount",
        [splits, values, size, weights],
        {"binary_output": binary_output},
        name,
        device,
    )
    return result


def ragged_count_sparse_output(
    splits: _w.TensorLike,
    values: _w.TensorLike,
    weights: _w.TensorLike,
    binary_output: bool,
    *,
    minlength: int = -1,
    maxlength: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "RaggedCountSparseOutput",
        [splits, values, weights],
        {"minlength": minlength, "maxlength": maxlength, "binary_output": binary_output},
        name,
        device,
    )
    return result


def ragged_cross(
    ragged_values: _abc.Sequence[_w.TensorLike],
    ragged_row_splits: _abc.Sequence[_w.TensorLike],
    sparse_indices: _abc.Sequence[_w.TensorLike],
    sparse_values: _abc.Sequence[_w.TensorLike],
    sparse_shape: _abc.Sequence[_w.TensorLike],
    dense_inputs: _abc.Sequence[_w.TensorLike],
    input_order: str,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    out_values_type: _w.DTypeLike,
    out_row_splits_type: _w.DTypeLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "RaggedCross",
        [
            ragged_values,
            ragged_row_splits,
            sparse_indices,
            sparse_values,
            sparse_shape,
            dense_inputs,
        ],
        {
            "input_order": input_order,
            "hashed_output": hashed_output,
            "num_buckets": num_buckets,
            "hash_key": hash_key,
            "out_values_type": out_values_type,
            "out_row_splits_type": out_row_splits_type,
        },
        name,
        device,
    )
    return result


def ragged_fill_empty_rows(
    value_rowids: _w.TensorLike,
    values: _w.TensorLike,
    nrows: _w.TensorLike,
    default_value: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "RaggedFillEmptyRows",
        [value_rowids, values, nrows, default_value],
        {},
        name,
        device,
    )
    return result


def ragged_gather(
    params_nested_splits: _abc.Sequence[_w.TensorLike],
    params_dense_values: _w.TensorLike,
    indices: _w.TensorLike,
    OUTPUT_RAGGED_RANK: int,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[list[_w.Tensor], _w.Tensor]:
    result: tuple[list[_w.Tensor], _w.Tensor] = _w.apply(
        "RaggedGather",
        [params_nested_splits, params_dense_values, indices],
        {"OUTPUT_RAGGED_RANK": OUTPUT_RAGGED_RANK},
        name,
        device,
    )
    return result


def ragged_range(
    starts: _w.TensorLike,
    limits: _w.TensorLike,
    deltas: _w.TensorLike,
    *,
    Tsplits: _w.DTypeLike = "int64",
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "RaggedRange",
        [starts, limits, deltas],
        {"Tsplits": Tsplits},
        name,
        device,
    )
    return result


def ragged_tensor_from_variant(
    encoded_ragged: _w.TensorLike,
    input_ragged_rank: int,
    output_ragged_rank: int,
    Tvalues: _w.DTypeLike,
    *,
    Tsplits: _w.DTypeLike = "int64",
    name: str | None = None,
    device: str | None = None,
) -> tuple[list[_w.Tensor], _w.Tensor]:
    result: tuple[list[_w.Tensor], _w.Tensor] = _w.apply(
        "RaggedTensorFromVariant",
        [encoded_ragged],
        {
            "input_ragged_rank": input_ragged_rank,
            "output_ragged_rank": output_ragged_rank,
            "Tvalues": Tvalues,
            "Tsplits": Tsplits,
        },
        name,
        device,
    )
    return result


def ragged_tensor_to_sparse(
    rt_nested_splits: _abc.Sequence[_w.TensorLike],
    rt_dense_values: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "RaggedTensorToSparse",
        [rt_nested_splits, rt_dense_values],
        {},
        name,
        device,
    )
    return result


def ragged_tensor_to_tensor(
    shape: _w.TensorLike,
    values: _w.TensorLike,
    default_value: _w.TensorLike,
    row_partition_tensors: _abc.Sequence[_w.TensorLike],
    row_partition_types: _abc.Sequence[str],
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "RaggedTensorToTensor",
        [shape, values, default_value, row_partition_tensors],
        {"row_partition_types": row_partition_types},
        name,
        device,
    )
    return result


def ragged_tensor_to_variant(
    rt_nested_splits: _abc.Sequence[_w.TensorLike],
    rt_dense_values: _w.TensorLike,
    batched_input: bool,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "RaggedTensorToVariant",
        [rt_nested_splits, rt_dense_values],
        {"batched_input": batched_input},
        name,
        device,
    )
    return result


def random_gamma(
    shape: _w.TensorLike,
    alpha: _w.TensorLike,
    *,
    seed: int = 0,
    seed2: int = 0,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "RandomGamma",
        [shape, alpha],
        {"seed": seed, "seed2": seed2},
        name,
        device,
    )
    return result


def random_gamma_grad(
    alpha: _w.TensorLike,
    sample: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("RandomGammaGrad", [alpha, sample], {}, name, device)
    return result


def random_poisson(
    shape: _w.TensorLike,
    rate: _w.TensorLike,
    *,
    seed: int = 0,
    seed2: int = 0,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "RandomPoisson",
        [shape, rate],
        {"seed": seed, "seed2": seed2},
        name,
        device,
    )
    return result


def random_poisson_v2(
    shape: _w.TensorLike,
    rate: _w.TensorLike,
    *,
    seed: int = 0,
    seed2: int = 0,
    dtype: _w.DTypeLike = "int64",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "RandomPoissonV2",
        [shape, rate],
        {"seed": seed, "seed2": seed2, "dtype": dtype},
        name,
        device,
    )
    return result


def random_shuffle(
    value: _w.TensorLike,
    *,
    seed: int = 0,
    seed2: int = 0,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "RandomShuffle",
        [value],
        {"seed": seed, "seed2": seed2},
        name,
        device,
    )
    return result


def random_standard_normal(
    shape: _w.TensorLike,
    dtype: _w.DTypeLike,
    *,
    seed: int = 0,
    seed2: int = 0,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "RandomStandardNormal",
        [shape],
        {"seed": seed, "seed2": seed2, "dtype": dtype},
        name,
        device,
    )
    return result


def random_uniform(
    shape: _w.TensorLike,
    dtype: _w.DTypeLike,
    *,
    seed: int = 0,
    seed2: int = 0,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "RandomUniform",
        [shape],
        {"seed": seed, "seed2": seed2, "dtype": dtype},
        name,
        device,
    )
    return result


def random_uniform_int(
    shape: _w.TensorLike,
    minval: _w.TensorLike,
    maxval: _w.TensorLike,
    *,
    seed: int = 0,
    seed2: int = 0,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "RandomUniformInt",
        [shape, minval, maxval],
        {"seed": seed, "seed2": seed2},
        name,
        device,
    )
    return result


def range(
    start: _w.TensorLike,
    limit: _w.TensorLike,
    delta: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Range", [start, limit, delta], {}, name, device)
    return result


def range_dataset(
    start: _w.TensorLike,
    stop: _w.TensorLike,
    step: _w.TensorLike,
    output_types: _abc.Sequence[_w.DTypeLike],
    output_shapes: _abc.Sequence[_w.Shape],
    *,
    metadata: str = "",
    replicate_on_split: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "RangeDataset",
        [start, stop, step],
        {
            "output_types": output_types,
            "output_shapes": output_shapes,
            "metadata": metadata,
            "replicate_on_split": replicate_on_split,
        },
        name,
        device,
    )
    return result


def rank(input: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Rank", [input], {}, name, device)
    return result


def read_variable_op(
    resource: _w.TensorLike,
    dtype: _w.DTypeLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("ReadVariableOp", [resource], {"dtype": dtype}, name, device)
    return result


def read_variable_xla_split_nd(
    resource: _w.TensorLike,
    T: _w.DTypeLike,
    N: int,
    num_splits: _abc.Sequence[int],
    *,
    paddings: _abc.Sequence[int] = (),
    name: str | None = None,
    device: str | None = None,
) -> list[_w.Tensor]:
    result: list[_w.Tensor] = _w.apply(
        "ReadVariableXlaSplitND",
        [resource],
        {"T": T, "N": N, "num_splits": num_splits, "paddings": paddings},
        name,
        device,
    )
    return result


def real(
    input: _w.TensorLike,
    *,
    Tout: _w.DTypeLike = "float32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Real", [input], {"Tout": Tout}, name, device)
    return result


def real_div(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("RealDiv", [x, y], {}, name, device)
    return result


def reciprocal(
    x: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Reciprocal", [x], {}, name, device)
    return result


def reciprocal_grad(
    y: _w.TensorLike,
    dy: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("ReciprocalGrad", [y, dy], {}, name, device)
    return result


def reduce_join(
    inputs: _w.TensorLike,
    reduction_indices: _w.TensorLike,
    *,
    keep_dims: bool = False,
    separator: str = "",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ReduceJoin",
        [inputs, reduction_indices],
        {"keep_dims": keep_dims, "separator": separator},
        name,
        device,
    )
    return result


def regex_full_match(
    input: _w.TensorLike,
    pattern: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("RegexFullMatch", [input, pattern], {}, name, device)
    return result


def regex_replace(
    input: _w.TensorLike,
    pattern: _w.TensorLike,
    rewrite: _w.TensorLike,
    *,
    replace_global: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "RegexReplace",
        [input, pattern, rewrite],
        {"replace_global": replace_global},
        name,
        device,
    )
    return result


def relu(
    features: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Relu", [features], {}, name, device)
    return result


def relu6(
    features: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Relu6", [features], {}, name, device)
    return result


def relu6_grad(
    gradients: _w.TensorLike,
    features: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Relu6Grad", [gradients, features], {}, name, device)
    return result


def relu_grad(
    gradients: _w.TensorLike,
    features: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("ReluGrad", [gradients, features], {}, name, device)
    return result


def requantization_range(
    input: _w.TensorLike,
    input_min: _w.TensorLike,
    input_max: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "RequantizationRange",
        [input, input_min, input_max],
        {},
        name,
        device,
    )
    return result


def requantize(
    input: _w.TensorLike,
    input_min: _w.TensorLike,
    input_max: _w.TensorLike,
    requested_output_min: _w.TensorLike,
    requested_output_max: _w.TensorLike,
    out_type: _w.DTypeLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "Requantize",
        [input, input_min, input_max, requested_output_min, requested_output_max],
        {"out_type": out_type},
        name,
        device,
    )
    return result


def reshape(
    tensor: _w.TensorLike,
    shape: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Reshape", [tensor, shape], {}, name, device)
    return result


def resize_area(
    images: _w.TensorLike,
    size: _w.TensorLike,
    *,
    align_corners: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ResizeArea",
        [images, size],
        {"align_corners": align_corners},
        name,
        device,
    )
    return result


def resize_bicubic(
    images: _w.TensorLike,
    size: _w.TensorLike,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ResizeBicubic",
        [images, size],
        {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers},
        name,
        device,
    )
    return result


def resize_bicubic_grad(
    grads: _w.TensorLike,
    original_image: _w.TensorLike,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ResizeBicubicGrad",
        [grads, original_image],
        {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers},
        name,
        device,
    )
    return result


def resize_bilinear(
    images: _w.TensorLike,
    size: _w.TensorLike,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ResizeBilinear",
        [images, size],
        {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers},
        name,
        device,
    )
    return result


def resize_bilinear_grad(
    grads: _w.TensorLike,
    original_image: _w.TensorLike,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ResizeBilinearGrad",
        [grads, original_image],
        {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers},
        name,
        device,
    )
    return result


def resize_nearest_neighbor(
    images: _w.TensorLike,
    size: _w.TensorLike,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ResizeNearestNeighbor",
        [images, size],
        {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers},
        name,
        device,
    )
    return result


def resize_nearest_neighbor_grad(
    grads: _w.TensorLike,
    size: _w.TensorLike,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ResizeNearestNeighborGrad",
        [grads, size],
        {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers},
        name,
        device,
    )
    return result


def resource_apply_ada_max(
    var: _w.TensorLike,
    m: _w.TensorLike,
    v: _w.TensorLike,
    beta1_power: _w.TensorLike,
    lr: _w.TensorLike,
    beta1: _w.TensorLike,
    beta2: _w.TensorLike,
    epsilon: _w.TensorLike,
    grad: _w.TensorLike,
    *,
    use_locking: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceApplyAdaMax",
        [var, m, v, beta1_power, lr, beta1, beta2, epsilon, grad],
        {"use_locking": use_locking},
        name,
        device,
    )


def resource_apply_adadelta(
    var: _w.TensorLike,
    accum: _w.TensorLike,
    accum_update: _w.TensorLike,
    lr: _w.TensorLike,
    rho: _w.TensorLike,
    epsilon: _w.TensorLike,
    grad: _w.TensorLike,
    *,
    use_locking: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceApplyAdadelta",
        [var, accum, accum_update, lr, rho, epsilon, grad],
        {"use_locking": use_locking},
        name,
        device,
    )


def resource_apply_adagrad(
    var: _w.TensorLike,
    accum: _w.TensorLike,
    lr: _w.TensorLike,
    grad: _w.TensorLike,
    *,
    use_locking: bool = False,
    update_slots: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceApplyAdagrad",
        [var, accum, lr, grad],
        {"use_locking": use_locking, "update_slots": update_slots},
        name,
        device,
    )


def resource_apply_adagrad_da(
    var: _w.TensorLike,
    gradient_accumulator: _w.TensorLike,
    gradient_squared_accumulator: _w.TensorLike,
    grad: _w.TensorLike,
    lr: _w.TensorLike,
    l1: _w.TensorLike,
    l2: _w.TensorLike,
    global_step: _w.TensorLike,
    *,
    use_locking: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceApplyAdagradDA",
        [var, gradient_accumulator, gradient_squared_accumulator, grad, lr, l1, l2, global_step],
        {"use_locking": use_locking},
        name,
        device,
    )


def resource_apply_adagrad_v2(
    var: _w.TensorLike,
    accum: _w.TensorLike,
    lr: _w.TensorLike,
    epsilon: _w.TensorLike,
    grad: _w.TensorLike,
    *,
    use_locking: bool = False,
    update_slots: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceApplyAdagradV2",
        [var, accum, lr, epsilon, grad],
        {"use_locking": use_locking, "update_slots": update_slots},
        name,
        device,
    )


def resource_apply_adam(
    var: _w.TensorLike,
    m: _w.TensorLike,
    v: _w.TensorLike,
    beta1_power: _w.TensorLike,
    beta2_power: _w.TensorLike,
    lr: _w.TensorLike,
    beta1: _w.TensorLike,
    beta2: _w.TensorLike,
    epsilon: _w.TensorLike,
    grad: _w.TensorLike,
    *,
    use_locking: bool = False,
    use_nesterov: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceApplyAdam",
        [var, m, v, beta1_power, beta2_power, lr, beta1, beta2, epsilon, grad],
        {"use_locking": use_locking, "use_nesterov": use_nesterov},
        name,
        device,
    )


def resource_apply_adam_with_amsgrad(
    var: _w.TensorLike,
    m: _w.TensorLike,
    v: _w.TensorLike,
    vhat: _w.TensorLike,
    beta1_power: _w.TensorLike,
    beta2_power: _w.TensorLike,
    lr: _w.TensorLike,
    beta1: _w.TensorLike,
    beta2: _w.TensorLike,
    epsilon: _w.TensorLike,
    grad: _w.TensorLike,
    *,
    use_locking: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceApplyAdamWithAmsgrad",
        [var, m, v, vhat, beta1_power, beta2_power, lr, beta1, beta2, epsilon, grad],
        {"use_locking": use_locking},
        name,
        device,
    )


def resource_apply_add_sign(
    var: _w.TensorLike,
    m: _w.TensorLike,
    lr: _w.TensorLike,
    alpha: _w.TensorLike,
    sign_decay: _w.TensorLike,
    beta: _w.TensorLike,
    grad: _w.TensorLike,
    *,
    use_locking: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceApplyAddSign",
        [var, m, lr, alpha, sign_decay, beta, grad],
        {"use_locking": use_locking},
        name,
        device,
    )


def resource_apply_centered_rms_prop(
    var: _w.TensorLike,
    mg: _w.TensorLike,
    ms: _w.TensorLike,
    mom: _w.TensorLike,
    lr: _w.TensorLike,
    rho: _w.TensorLike,
    momentum: _w.TensorLike,
    epsilon: _w.TensorLike,
    grad: _w.TensorLike,
    *,
    use_locking: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceApplyCenteredRMSProp",
        [var, mg, ms, mom, lr, rho, momentum, epsilon, grad],
        {"use_locking": use_locking},
        name,
        device,
    )


def resource_apply_ftrl(
    var: _w.TensorLike,
    accum: _w.TensorLike,
    linear: _w.TensorLike,
    grad: _w.TensorLike,
    lr: _w.TensorLike,
    l1: _w.TensorLike,
    l2: _w.TensorLike,
    lr_power: _w.TensorLike,
    *,
    use_locking: bool = False,
    multiply_linear_by_lr: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceApplyFtrl",
        [var, accum, linear, grad, lr, l1, l2, lr_power],
        {"use_locking": use_locking, "multiply_linear_by_lr": multiply_linear_by_lr},
        name,
        device,
    )


def resource_apply_ftrl_v2(
    var: _w.TensorLike,
    accum: _w.TensorLike,
    linear: _w.TensorLike,
    grad: _w.TensorLike,
    lr: _w.TensorLike,
    l1: _w.TensorLike,
    l2: _w.TensorLike,
    l2_shrinkage: _w.TensorLike,
    lr_power: _w.TensorLike,
    *,
    use_locking: bool = False,
    multiply_linear_by_lr: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceApplyFtrlV2",
        [var, accum, linear, grad, lr, l1, l2, l2_shrinkage, lr_power],
        {"use_locking": use_locking, "multiply_linear_by_lr": multiply_linear_by_lr},
        name,
        device,
    )


def resource_apply_gradient_descent(
    var: _w.TensorLike,
    alpha: _w.TensorLike,
    delta: _w.TensorLike,
    *,
    use_locking: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceApplyGradientDescent",
        [var, alpha, delta],
        {"use_locking": use_locking},
        name,
        device,
    )


def resource_apply_keras_momentum(
    var: _w.TensorLike,
    accum: _w.TensorLike,
    lr: _w.TensorLike,
    grad: _w.TensorLike,
    momentum: _w.TensorLike,
    *,
    use_locking: bool = False,
    use_nesterov: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceApplyKerasMomentum",
        [var, accum, lr, grad, momentum],
        {"use_locking": use_locking, "use_nesterov": use_nesterov},
        name,
        device,
    )


def resource_apply_momentum(
    var: _w.TensorLike,
    accum: _w.TensorLike,
    lr: _w.TensorLike,
    grad: _w.TensorLike,
    momentum: _w.TensorLike,
    *,
    use_locking: bool = False,
    use_nesterov: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceApplyMomentum",
        [var, accum, lr, grad, momentum],
        {"use_locking": use_locking, "use_nesterov": use_nesterov},
        name,
        device,
    )


def resource_apply_power_sign(
    var: _w.TensorLike,
    m: _w.TensorLike,
    lr: _w.TensorLike,
    logbase: _w.TensorLike,
    sign_decay: _w.TensorLike,
    beta: _w.TensorLike,
    grad: _w.TensorLike,
    *,
    use_locking: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceApplyPowerSign",
        [var, m, lr, logbase, sign_decay, beta, grad],
        {"use_locking": use_locking},
        name,
        device,
    )


def resource_apply_proximal_adagrad(
    var: _w.TensorLike,
    accum: _w.TensorLike,
    lr: _w.TensorLike,
    l1: _w.TensorLike,
    l2: _w.TensorLike,
    grad: _w.TensorLike,
    *,
    use_locking: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceApplyProximalAdagrad",
        [var, accum, lr, l1, l2, grad],
        {"use_locking": use_locking},
        name,
        device,
    )


def resource_apply_proximal_gradient_descent(
    var: _w.TensorLike,
    alpha: _w.TensorLike,
    l1: _w.TensorLike,
    l2: _w.TensorLike,
    delta: _w.TensorLike,
    *,
    use_locking: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceApplyProximalGradientDescent",
        [var, alpha, l1, l2, delta],
        {"use_locking": use_locking},
        name,
        device,
    )


def resource_apply_rms_prop(
    var: _w.TensorLike,
    ms: _w.TensorLike,
    mom: _w.TensorLike,
    lr: _w.TensorLike,
    rho: _w.TensorLike,
    momentum: _w.TensorLike,
    epsilon: _w.TensorLike,
    grad: _w.TensorLike,
    *,
    use_locking: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceApplyRMSProp",
        [var, ms, mom, lr, rho, momentum, epsilon, grad],
        {"use_locking": use_locking},
        name,
        device,
    )


def resource_gather(
    resource: _w.TensorLike,
    indices: _w.TensorLike,
    dtype: _w.DTypeLike,
    *,
    batch_dims: int = 0,
    validate_indices: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ResourceGather",
        [resource, indices],
        {"batch_dims": batch_dims, "validate_indices": validate_indices, "dtype": dtype},
        name,
        device,
    )
    return result


def resource_gather_nd(
    resource: _w.TensorLike,
    indices: _w.TensorLike,
    dtype: _w.DTypeLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ResourceGatherNd",
        [resource, indices],
        {"dtype": dtype},
        name,
        device,
    )
    return result


def resource_scatter_add(
    resource: _w.TensorLike,
    indices: _w.TensorLike,
    updates: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("ResourceScatterAdd", [resource, indices, updates], {}, name, device)


def resource_scatter_div(
    resource: _w.TensorLike,
    indices: _w.TensorLike,
    updates: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("ResourceScatterDiv", [resource, indices, updates], {}, name, device)


def resource_scatter_max(
    resource: _w.TensorLike,
    indices: _w.TensorLike,
    updates: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("ResourceScatterMax", [resource, indices, updates], {}, name, device)


def resource_scatter_min(
    resource: _w.TensorLike,
    indices: _w.TensorLike,
    updates: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("ResourceScatterMin", [resource, indices, updates], {}, name, device)


def resource_scatter_mul(
    resource: _w.TensorLike,
    indices: _w.TensorLike,
    updates: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("ResourceScatterMul", [resource, indices, updates], {}, name, device)


def resource_scatter_nd_add(
    ref: _w.TensorLike,
    indices: _w.TensorLike,
    updates: _w.TensorLike,
    *,
    use_locking: bool = True,
    bad_indices_policy: str = "",
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceScatterNdAdd",
        [ref, indices, updates],
        {"use_locking": use_locking, "bad_indices_policy": bad_indices_policy},
        name,
        device,
    )


def resource_scatter_nd_max(
    ref: _w.TensorLike,
    indices: _w.TensorLike,
    updates: _w.TensorLike,
    *,
    use_locking: bool = True,
    bad_indices_policy: str = "",
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceScatterNdMax",
        [ref, indices, updates],
        {"use_locking": use_locking, "bad_indices_policy": bad_indices_policy},
        name,
        device,
    )


def resource_scatter_nd_min(
    ref: _w.TensorLike,
    indices: _w.TensorLike,
    updates: _w.TensorLike,
    *,
    use_locking: bool = True,
    bad_indices_policy: str = "",
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceScatterNdMin",
        [ref, indices, updates],
        {"use_locking": use_locking, "bad_indices_policy": bad_indices_policy},
        name,
        device,
    )


def resource_scatter_nd_sub(
    ref: _w.TensorLike,
    indices: _w.TensorLike,
    updates: _w.TensorLike,
    *,
    use_locking: bool = True,
    bad_indices_policy: str = "",
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceScatterNdSub",
        [ref, indices, updates],
        {"use_locking": use_locking, "bad_indices_policy": bad_indices_policy},
        name,
        device,
    )


def resource_scatter_nd_update(
    ref: _w.TensorLike,
    indices: _w.TensorLike,
    updates: _w.TensorLike,
    *,
    use_locking: bool = True,
    bad_indices_policy: str = "",
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceScatterNdUpdate",
        [ref, indices, updates],
        {"use_locking": use_locking, "bad_indices_policy": bad_indices_policy},
        name,
        device,
    )


def resource_scatter_sub(
    resource: _w.TensorLike,
    indices: _w.TensorLike,
    updates: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("ResourceScatterSub", [resource, indices, updates], {}, name, device)


def resource_scatter_update(
    resource: _w.TensorLike,
    indices: _w.TensorLike,
    updates: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("ResourceScatterUpdate", [resource, indices, updates], {}, name, device)


def resource_sparse_apply_adadelta(
    var: _w.TensorLike,
    accum: _w.TensorLike,
    accum_update: _w.TensorLike,
    lr: _w.TensorLike,
    rho: _w.TensorLike,
    epsilon: _w.TensorLike,
    grad: _w.TensorLike,
    indices: _w.TensorLike,
    *,
    use_locking: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceSparseApplyAdadelta",
        [var, accum, accum_update, lr, rho, epsilon, grad, indices],
        {"use_locking": use_locking},
        name,
        device,
    )


def resource_sparse_apply_adagrad(
    var: _w.TensorLike,
    accum: _w.TensorLike,
    lr: _w.TensorLike,
    grad: _w.TensorLike,
    indices: _w.TensorLike,
    *,
    use_locking: bool = False,
    update_slots: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceSparseApplyAdagrad",
        [var, accum, lr, grad, indices],
        {"use_locking": use_locking, "update_slots": update_slots},
        name,
        device,
    )


def resource_sparse_apply_adagrad_da(
    var: _w.TensorLike,
    gradient_accumulator: _w.TensorLike,
    gradient_squared_accumulator: _w.TensorLike,
    grad: _w.TensorLike,
    indices: _w.TensorLike,
    lr: _w.TensorLike,
    l1: _w.TensorLike,
    l2: _w.TensorLike,
    global_step: _w.TensorLike,
    *,
    use_locking: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceSparseApplyAdagradDA",
        [
            var,
            gradient_accumulator,
            gradient_squared_accumulator,
            grad,
            indices,
            lr,
            l1,
            l2,
            global_step,
        ],
        {"use_locking": use_locking},
        name,
        device,
    )


def resource_sparse_apply_adagrad_v2(
    var: _w.TensorLike,
    accum: _w.TensorLike,
    lr: _w.TensorLike,
    epsilon: _w.TensorLike,
    grad: _w.TensorLike,
    indices: _w.TensorLike,
    *,
    use_locking: bool = False,
    update_slots: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceSparseApplyAdagradV2",
        [var, accum, lr, epsilon, grad, indices],
        {"use_locking": use_locking, "update_slots": update_slots},
        name,
        device,
    )


def resource_sparse_apply_centered_rms_prop(
    var: _w.TensorLike,
    mg: _w.TensorLike,
    ms: _w.TensorLike,
    mom: _w.TensorLike,
    lr: _w.TensorLike,
    rho: _w.TensorLike,
    momentum: _w.TensorLike,
    epsilon: _w.TensorLike,
    grad: _w.TensorLike,
    indices: _w.TensorLike,
    *,
    use_locking: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceSparseApplyCenteredRMSProp",
        [var, mg, ms, mom, lr, rho, momentum, epsilon, grad, indices],
        {"use_locking": use_locking},
        name,
        device,
    )


def resource_sparse_apply_ftrl(
    var: _w.TensorLike,
    accum: _w.TensorLike,
    linear: _w.TensorLike,
    grad: _w.TensorLike,
    indices: _w.TensorLike,
    lr: _w.TensorLike,
    l1: _w.TensorLike,
    l2: _w.TensorLike,
    lr_power: _w.TensorLike,
    *,
    use_locking: bool = False,
    multiply_linear_by_lr: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceSparseApplyFtrl",
        [var, accum, linear, grad, indices, lr, l1, l2, lr_power],
        {"use_locking": use_locking, "multiply_linear_by_lr": multiply_linear_by_lr},
        name,
        device,
    )


def resource_sparse_apply_ftrl_v2(
    var: _w.TensorLike,
    accum: _w.TensorLike,
    linear: _w.TensorLike,
    grad: _w.TensorLike,
    indices: _w.TensorLike,
    lr: _w.TensorLike,
    l1: _w.TensorLike,
    l2: _w.TensorLike,
    l2_shrinkage: _w.TensorLike,
    lr_power: _w.TensorLike,
    *,
    use_locking: bool = False,
    multiply_linear_by_lr: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceSparseApplyFtrlV2",
        [var, accum, linear, grad, indices, lr, l1, l2, l2_shrinkage, lr_power],
        {"use_locking": use_locking, "multiply_linear_by_lr": multiply_linear_by_lr},
        name,
        device,
    )


def resource_sparse_apply_keras_momentum(
    var: _w.TensorLike,
    accum: _w.TensorLike,
    lr: _w.TensorLike,
    grad: _w.TensorLike,
    indices: _w.TensorLike,
    momentum: _w.TensorLike,
    *,
    use_locking: bool = False,
    use_nesterov: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceSparseApplyKerasMomentum",
        [var, accum, lr, grad, indices, momentum],
        {"use_locking": use_locking, "use_nesterov": use_nesterov},
        name,
        device,
    )


def resource_sparse_apply_momentum(
    var: _w.TensorLike,
    accum: _w.TensorLike,
    lr: _w.TensorLike,
    grad: _w.TensorLike,
    indices: _w.TensorLike,
    momentum: _w.TensorLike,
    *,
    use_locking: bool = False,
    use_nesterov: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceSparseApplyMomentum",
        [var, accum, lr, grad, indices, momentum],
        {"use_locking": use_locking, "use_nesterov": use_nesterov},
        name,
        device,
    )


def resource_sparse_apply_proximal_adagrad(
    var: _w.TensorLike,
    accum: _w.TensorLike,
    lr: _w.TensorLike,
    l1: _w.TensorLike,
    l2: _w.TensorLike,
    grad: _w.TensorLike,
    indices: _w.TensorLike,
    *,
    use_locking: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceSparseApplyProximalAdagrad",
        [var, accum, lr, l1, l2, grad, indices],
        {"use_locking": use_locking},
        name,
        device,
    )


def resource_sparse_apply_proximal_gradient_descent(
    var: _w.TensorLike,
    alpha: _w.TensorLike,
    l1: _w.TensorLike,
    l2: _w.TensorLike,
    grad: _w.TensorLike,
    indices: _w.TensorLike,
    *,
    use_locking: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceSparseApplyProximalGradientDescent",
        [var, alpha, l1, l2, grad, indices],
        {"use_locking": use_locking},
        name,
        device,
    )


def resource_sparse_apply_rms_prop(
    var: _w.TensorLike,
    ms: _w.TensorLike,
    mom: _w.TensorLike,
    lr: _w.TensorLike,
    rho: _w.TensorLike,
    momentum: _w.TensorLike,
    epsilon: _w.TensorLike,
    grad: _w.TensorLike,
    indices: _w.TensorLike,
    *,
    use_locking: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceSparseApplyRMSProp",
        [var, ms, mom, lr, rho, momentum, epsilon, grad, indices],
        {"use_locking": use_locking},
        name,
        device,
    )


def resource_strided_slice_assign(
    ref: _w.TensorLike,
    begin: _w.TensorLike,
    end: _w.TensorLike,
    strides: _w.TensorLike,
    value: _w.TensorLike,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "ResourceStridedSliceAssign",
        [ref, begin, end, strides, value],
        {
            "begin_mask": begin_mask,
            "end_mask": end_mask,
            "ellipsis_mask": ellipsis_mask,
            "new_axis_mask": new_axis_mask,
            "shrink_axis_mask": shrink_axis_mask,
        },
        name,
        device,
    )


def reverse(
    tensor: _w.TensorLike,
    dims: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Reverse", [tensor, dims], {}, name, device)
    return result


def reverse_sequence(
    input: _w.TensorLike,
    seq_lengths: _w.TensorLike,
    seq_dim: int,
    *,
    batch_dim: int = 0,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ReverseSequence",
        [input, seq_lengths],
        {"seq_dim": seq_dim, "batch_dim": batch_dim},
        name,
        device,
    )
    return result


def reverse_v2(
    tensor: _w.TensorLike,
    axis: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("ReverseV2", [tensor, axis], {}, name, device)
    return result


def right_shift(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("RightShift", [x, y], {}, name, device)
    return result


def rint(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Rint", [x], {}, name, device)
    return result


def rng_read_and_skip(
    resource: _w.TensorLike,
    alg: _w.TensorLike,
    delta: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("RngReadAndSkip", [resource, alg, delta], {}, name, device)
    return result


def rng_skip(
    resource: _w.TensorLike,
    algorithm: _w.TensorLike,
    delta: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("RngSkip", [resource, algorithm, delta], {}, name, device)


def roll(
    input: _w.TensorLike,
    shift: _w.TensorLike,
    axis: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Roll", [input, shift, axis], {}, name, device)
    return result


def round(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Round", [x], {}, name, device)
    return result


def rsqrt(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Rsqrt", [x], {}, name, device)
    return result


def rsqrt_grad(
    y: _w.TensorLike,
    dy: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("RsqrtGrad", [y, dy], {}, name, device)
    return result


def scale_and_translate(
    images: _w.TensorLike,
    size: _w.TensorLike,
    scale: _w.TensorLike,
    translation: _w.TensorLike,
    *,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ScaleAndTranslate",
        [images, size, scale, translation],
        {"kernel_type": kernel_type, "antialias": antialias},
        name,
        device,
    )
    return result


def scale_and_translate_grad(
    grads: _w.TensorLike,
    original_image: _w.TensorLike,
    scale: _w.TensorLike,
    translation: _w.TensorLike,
    *,
    kernel_type: str = "lanczos3",
    antialias: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ScaleAndTranslateGrad",
        [grads, original_image, scale, translation],
        {"kernel_type": kernel_type, "antialias": antialias},
        name,
        device,
    )
    return result


def scatter_nd(
    indices: _w.TensorLike,
    updates: _w.TensorLike,
    shape: _w.TensorLike,
    *,
    bad_indices_policy: str = "",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "ScatterNd",
        [indices, updates, shape],
        {"bad_indices_policy": bad_indices_policy},
        name,
        device,
    )
    return result


def segment_max(
    data: _w.TensorLike,
    segment_ids: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("SegmentMax", [data, segment_ids], {}, name, device)
    return result


def segment_max_v2(
    data: _w.TensorLike,
    segment_ids: _w.TensorLike,
    num_segments: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SegmentMaxV2",
        [data, segment_ids, num_segments],
        {},
        name,
        device,
    )
    return result


def segment_mean(
    data: _w.TensorLike,
    segment_ids: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("SegmentMean", [data, segment_ids], {}, name, device)
    return result


def segment_min(
    data: _w.TensorLike,
    segment_ids: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("SegmentMin", [data, segment_ids], {}, name, device)
    return result


def segment_min_v2(
    data: _w.TensorLike,
    segment_ids: _w.TensorLike,
    num_segments: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SegmentMinV2",
        [data, segment_ids, num_segments],
        {},
        name,
        device,
    )
    return result


def segment_prod(
    data: _w.TensorLike,
    segment_ids: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("SegmentProd", [data, segment_ids], {}, name, device)
    return result


def segment_prod_v2(
    data: _w.TensorLike,
    segment_ids: _w.TensorLike,
    num_segments: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SegmentProdV2",
        [data, segment_ids, num_segments],
        {},
        name,
        device,
    )
    return result


def segment_sum(
    data: _w.TensorLike,
    segment_ids: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("SegmentSum", [data, segment_ids], {}, name, device)
    return result


def segment_sum_v2(
    data: _w.TensorLike,
    segment_ids: _w.TensorLike,
    num_segments: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SegmentSumV2",
        [data, segment_ids, num_segments],
        {},
        name,
        device,
    )
    return result


def select(
    condition: _w.TensorLike,
    t: _w.TensorLike,
    e: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Select", [condition, t, e], {}, name, device)
    return result


def select_v2(
    condition: _w.TensorLike,
    t: _w.TensorLike,
    e: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("SelectV2", [condition, t, e], {}, name, device)
    return result


def self_adjoint_eig_v2(
    input: _w.TensorLike,
    *,
    compute_v: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "SelfAdjointEigV2",
        [input],
        {"compute_v": compute_v},
        name,
        device,
    )
    return result


def selu(
    features: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Selu", [features], {}, name, device)
    return result


def selu_grad(
    gradients: _w.TensorLike,
    outputs: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("SeluGrad", [gradients, outputs], {}, name, device)
    return result


def set_size(
    set_indices: _w.TensorLike,
    set_values: _w.TensorLike,
    set_shape: _w.TensorLike,
    *,
    validate_indices: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SetSize",
        [set_indices, set_values, set_shape],
        {"validate_indices": validate_indices},
        name,
        device,
    )
    return result


def shape(
    input: _w.TensorLike,
    *,
    out_type: _w.DTypeLike = "int32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Shape", [input], {"out_type": out_type}, name, device)
    return result


def shape_n(
    input: _abc.Sequence[_w.TensorLike],
    *,
    out_type: _w.DTypeLike = "int32",
    name: str | None = None,
    device: str | None = None,
) -> list[_w.Tensor]:
    result: list[_w.Tensor] = _w.apply("ShapeN", [input], {"out_type": out_type}, name, device)
    return result


def sigmoid(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Sigmoid", [x], {}, name, device)
    return result


def sigmoid_grad(
    y: _w.TensorLike,
    dy: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("SigmoidGrad", [y, dy], {}, name, device)
    return result


def sign(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Sign", [x], {}, name, device)
    return result


def sin(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Sin", [x], {}, name, device)
    return result


def sinh(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Sinh", [x], {}, name, device)
    return result


def size(
    input: _w.TensorLike,
    *,
    out_type: _w.DTypeLike = "int32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Size", [input], {"out_type": out_type}, name, device)
    return result


def slice(
    input: _w.TensorLike,
    begin: _w.TensorLike,
    size: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Slice", [input, begin, size], {}, name, device)
    return result


def snapshot(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Snapshot", [input], {}, name, device)
    return result


def softmax(
    logits: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Softmax", [logits], {}, name, device)
    return result


def softmax_cross_entropy_with_logits(
    features: _w.TensorLike,
    labels: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "SoftmaxCrossEntropyWithLogits",
        [features, labels],
        {},
        name,
        device,
    )
    return result


def softplus(
    features: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Softplus", [features], {}, name, device)
    return result


def softplus_grad(
    gradients: _w.TensorLike,
    features: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("SoftplusGrad", [gradients, features], {}, name, device)
    return result


def softsign(
    features: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Softsign", [features], {}, name, device)
    return result


def softsign_grad(
    gradients: _w.TensorLike,
    features: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("SoftsignGrad", [gradients, features], {}, name, device)
    return result


def space_to_batch(
    input: _w.TensorLike,
    paddings: _w.TensorLike,
    block_size: int,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SpaceToBatch",
        [input, paddings],
        {"block_size": block_size},
        name,
        device,
    )
    return result


def space_to_batch_nd(
    input: _w.TensorLike,
    block_shape: _w.TensorLike,
    paddings: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SpaceToBatchND",
        [input, block_shape, paddings],
        {},
        name,
        device,
    )
    return result


def space_to_depth(
    input: _w.TensorLike,
    block_size: int,
    *,
    data_format: str = "NHWC",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SpaceToDepth",
        [input],
        {"block_size": block_size, "data_format": data_format},
        name,
        device,
    )
    return result


def sparse_add(
    a_indices: _w.TensorLike,
    a_values: _w.TensorLike,
    a_shape: _w.TensorLike,
    b_indices: _w.TensorLike,
    b_values: _w.TensorLike,
    b_shape: _w.TensorLike,
    thresh: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "SparseAdd",
        [a_indices, a_values, a_shape, b_indices, b_values, b_shape, thresh],
        {},
        name,
        device,
    )
    return result


def sparse_bincount(
    indices: _w.TensorLike,
    values: _w.TensorLike,
    dense_shape: _w.TensorLike,
    size: _w.TensorLike,
    weights: _w.TensorLike,
    *,
    binary_output: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SparseBincount",
        [indices, values, dense_shape, size, weights],
        {"binary_output": binary_output},
        name,
        device,
    )
    return result


def sparse_concat(
    indices: _abc.Sequence[_w.TensorLike],
    values: _abc.Sequence[_w.TensorLike],
    shapes: _abc.Sequence[_w.TensorLike],
    concat_dim: int,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "SparseConcat",
        [indices, values, shapes],
        {"concat_dim": concat_dim},
        name,
        device,
    )
    return result


def sparse_count_sparse_output(
    indices: _w.TensorLike,
    values: _w.TensorLike,
    dense_shape: _w.TensorLike,
    weights: _w.TensorLike,
    binary_output: bool,
    *,
    minlength: int = -1,
    maxlength: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "SparseCountSparseOutput",
        [indices, values, dense_shape, weights],
        {"minlength": minlength, "maxlength": maxlength, "binary_output": binary_output},
        name,
        device,
    )
    return result


def sparse_cross(
    indices: _abc.Sequence[_w.TensorLike],
    values: _abc.Sequence[_w.TensorLike],
    shapes: _abc.Sequence[_w.TensorLike],
    dense_inputs: _abc.Sequence[_w.TensorLike],
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    out_type: _w.DTypeLike,
    internal_type: _w.DTypeLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "SparseCross",
        [indices, values, shapes, dense_inputs],
        {
            "hashed_output": hashed_output,
            "num_buckets": num_buckets,
            "hash_key": hash_key,
            "out_type": out_type,
            "internal_type": internal_type,
        },
        name,
        device,
    )
    return result


def sparse_cross_hashed(
    indices: _abc.Sequence[_w.TensorLike],
    values: _abc.Sequence[_w.TensorLike],
    shapes: _abc.Sequence[_w.TensorLike],
    dense_inputs: _abc.Sequence[_w.TensorLike],
    num_buckets: _w.TensorLike,
    strong_hash: _w.TensorLike,
    salt: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "SparseCrossHashed",
        [indices, values, shapes, dense_inputs, num_buckets, strong_hash, salt],
        {},
        name,
        device,
    )
    return result


def sparse_cross_v2(
    indices: _abc.Sequence[_w.TensorLike],
    values: _abc.Sequence[_w.TensorLike],
    shapes: _abc.Sequence[_w.TensorLike],
    dense_inputs: _abc.Sequence[_w.TensorLike],
    sep: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "SparseCrossV2",
        [indices, values, shapes, dense_inputs, sep],
        {},
        name,
        device,
    )
    return result


def sparse_dense_cwise_add(
    sp_indices: _w.TensorLike,
    sp_values: _w.TensorLike,
    sp_shape: _w.TensorLike,
    dense: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SparseDenseCwiseAdd",
        [sp_indices, sp_values, sp_shape, dense],
        {},
        name,
        device,
    )
    return result


def sparse_dense_cwise_div(
    sp_indices: _w.TensorLike,
    sp_values: _w.TensorLike,
    sp_shape: _w.TensorLike,
    dense: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SparseDenseCwiseDiv",
        [sp_indices, sp_values, sp_shape, dense],
        {},
        name,
        device,
    )
    return result


def sparse_dense_cwise_mul(
    sp_indices: _w.TensorLike,
    sp_values: _w.TensorLike,
    sp_shape: _w.TensorLike,
    dense: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SparseDenseCwiseMul",
        [sp_indices, sp_values, sp_shape, dense],
        {},
        name,
        device,
    )
    return result


def sparse_fill_empty_rows(
    indices: _w.TensorLike,
    values: _w.TensorLike,
    dense_shape: _w.TensorLike,
    default_value: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "SparseFillEmptyRows",
        [indices, values, dense_shape, default_value],
        {},
        name,
        device,
    )
    return result


def sparse_mat_mul(
    a: _w.TensorLike,
    b: _w.TensorLike,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SparseMatMul",
        [a, b],
        {
            "transpose_a": transpose_a,
            "transpose_b": transpose_b,
            "a_is_sparse": a_is_sparse,
            "b_is_sparse": b_is_sparse,
        },
        name,
        device,
    )
    return result


def sparse_reduce_max(
    input_indices: _w.TensorLike,
    input_values: _w.TensorLike,
    input_shape: _w.TensorLike,
    reduction_axes: _w.TensorLike,
    *,
    keep_dims: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SparseReduceMax",
        [input_indices, input_values, input_shape, reduction_axes],
        {"keep_dims": keep_dims},
        name,
        device,
    )
    return result


def sparse_reduce_max_sparse(
    input_indices: _w.TensorLike,
    input_values: _w.TensorLike,
    input_shape: _w.TensorLike,
    reduction_axes: _w.TensorLike,
    *,
    keep_dims: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "SparseReduceMaxSparse",
        [input_indices, input_values, input_shape, reduction_axes],
        {"keep_dims": keep_dims},
        name,
        device,
    )
    return result


def sparse_reduce_sum(
    input_indices: _w.TensorLike,
    input_values: _w.TensorLike,
    input_shape: _w.TensorLike,
    reduction_axes: _w.TensorLike,
    *,
    keep_dims: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SparseReduceSum",
        [input_indices, input_values, input_shape, reduction_axes],
        {"keep_dims": keep_dims},
        name,
        device,
    )
    return result


def sparse_reduce_sum_sparse(
    input_indices: _w.TensorLike,
    input_values: _w.TensorLike,
    input_shape: _w.TensorLike,
    reduction_axes: _w.TensorLike,
    *,
    keep_dims: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "SparseReduceSumSparse",
        [input_indices, input_values, input_shape, reduction_axes],
        {"keep_dims": keep_dims},
        name,
        device,
    )
    return result


def sparse_reorder(
    input_indices: _w.TensorLike,
    input_values: _w.TensorLike,
    input_shape: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "SparseReorder",
        [input_indices, input_values, input_shape],
        {},
        name,
        device,
    )
    return result


def sparse_reshape(
    input_indices: _w.TensorLike,
    input_shape: _w.TensorLike,
    new_shape: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "SparseReshape",
        [input_indices, input_shape, new_shape],
        {},
        name,
        device,
    )
    return result


def sparse_segment_mean(
    data: _w.TensorLike,
    indices: _w.TensorLike,
    segment_ids: _w.TensorLike,
    *,
    sparse_gradient: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SparseSegmentMean",
        [data, indices, segment_ids],
        {"sparse_gradient": sparse_gradient},
        name,
        device,
    )
    return result


def sparse_segment_mean_grad(
    grad: _w.TensorLike,
    indices: _w.TensorLike,
    segment_ids: _w.TensorLike,
    output_dim0: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SparseSegmentMeanGrad",
        [grad, indices, segment_ids, output_dim0],
        {},
        name,
        device,
    )
    return result


def sparse_segment_mean_with_num_segments(
    data: _w.TensorLike,
    indices: _w.TensorLike,
    segment_ids: _w.TensorLike,
    num_segments: _w.TensorLike,
    *,
    sparse_gradient: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SparseSegmentMeanWithNumSegments",
        [data, indices, segment_ids, num_segments],
        {"sparse_gradient": sparse_gradient},
        name,
        device,
    )
    return result


def sparse_segment_sqrt_n(
    data: _w.TensorLike,
    indices: _w.TensorLike,
    segment_ids: _w.TensorLike,
    *,
    sparse_gradient: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SparseSegmentSqrtN",
        [data, indices, segment_ids],
        {"sparse_gradient": sparse_gradient},
        name,
        device,
    )
    return result


def sparse_segment_sqrt_n_grad(
    grad: _w.TensorLike,
    indices: _w.TensorLike,
    segment_ids: _w.TensorLike,
    output_dim0: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SparseSegmentSqrtNGrad",
        [grad, indices, segment_ids, output_dim0],
        {},
        name,
        device,
    )
    return result


def sparse_segment_sqrt_n_with_num_segments(
    data: _w.TensorLike,
    indices: _w.TensorLike,
    segment_ids: _w.TensorLike,
    num_segments: _w.TensorLike,
    *,
    sparse_gradient: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SparseSegmentSqrtNWithNumSegments",
        [data, indices, segment_ids, num_segments],
        {"sparse_gradient": sparse_gradient},
        name,
        device,
    )
    return result


def sparse_segment_sum(
    data: _w.TensorLike,
    indices: _w.TensorLike,
    segment_ids: _w.TensorLike,
    *,
    sparse_gradient: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SparseSegmentSum",
        [data, indices, segment_ids],
        {"sparse_gradient": sparse_gradient},
        name,
        device,
    )
    return result


def sparse_segment_sum_grad(
    grad: _w.TensorLike,
    indices: _w.TensorLike,
    segment_ids: _w.TensorLike,
    output_dim0: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SparseSegmentSumGrad",
        [grad, indices, segment_ids, output_dim0],
        {},
        name,
        device,
    )
    return result


def sparse_segment_sum_with_num_segments(
    data: _w.TensorLike,
    indices: _w.TensorLike,
    segment_ids: _w.TensorLike,
    num_segments: _w.TensorLike,
    *,
    sparse_gradient: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SparseSegmentSumWithNumSegments",
        [data, indices, segment_ids, num_segments],
        {"sparse_gradient": sparse_gradient},
        name,
        device,
    )
    return result


def sparse_slice(
    indices: _w.TensorLike,
    values: _w.TensorLike,
    shape: _w.TensorLike,
    start: _w.TensorLike,
    size: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "SparseSlice",
        [indices, values, shape, start, size],
        {},
        name,
        device,
    )
    return result


def sparse_softmax(
    sp_indices: _w.TensorLike,
    sp_values: _w.TensorLike,
    sp_shape: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SparseSoftmax",
        [sp_indices, sp_values, sp_shape],
        {},
        name,
        device,
    )
    return result


def sparse_softmax_cross_entropy_with_logits(
    features: _w.TensorLike,
    labels: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "SparseSoftmaxCrossEntropyWithLogits",
        [features, labels],
        {},
        name,
        device,
    )
    return result


def sparse_sparse_maximum(
    a_indices: _w.TensorLike,
    a_values: _w.TensorLike,
    a_shape: _w.TensorLike,
    b_indices: _w.TensorLike,
    b_values: _w.TensorLike,
    b_shape: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "SparseSparseMaximum",
        [a_indices, a_values, a_shape, b_indices, b_values, b_shape],
        {},
        name,
        device,
    )
    return result


def sparse_sparse_minimum(
    a_indices: _w.TensorLike,
    a_values: _w.TensorLike,
    a_shape: _w.TensorLike,
    b_indices: _w.TensorLike,
    b_values: _w.TensorLike,
    b_shape: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "SparseSparseMinimum",
        [a_indices, a_values, a_shape, b_indices, b_values, b_shape],
        {},
        name,
        device,
    )
    return result


def sparse_split(
    split_dim: _w.TensorLike,
    indices: _w.TensorLike,
    values: _w.TensorLike,
    shape: _w.TensorLike,
    num_split: int,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[list[_w.Tensor], list[_w.Tensor], list[_w.Tensor]]:
    result: tuple[list[_w.Tensor], list[_w.Tensor], list[_w.Tensor]] = _w.apply(
        "SparseSplit",
        [split_dim, indices, values, shape],
        {"num_split": num_split},
        name,
        device,
    )
    return result


def sparse_tensor_dense_add(
    a_indices: _w.TensorLike,
    a_values: _w.TensorLike,
    a_shape: _w.TensorLike,
    b: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SparseTensorDenseAdd",
        [a_indices, a_values, a_shape, b],
        {},
        name,
        device,
    )
    return result


def sparse_tensor_dense_mat_mul(
    a_indices: _w.TensorLike,
    a_values: _w.TensorLike,
    a_shape: _w.TensorLike,
    b: _w.TensorLike,
    *,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SparseTensorDenseMatMul",
        [a_indices, a_values, a_shape, b],
        {"adjoint_a": adjoint_a, "adjoint_b": adjoint_b},
        name,
        device,
    )
    return result


def sparse_to_dense(
    sparse_indices: _w.TensorLike,
    output_shape: _w.TensorLike,
    sparse_values: _w.TensorLike,
    default_value: _w.TensorLike,
    *,
    validate_indices: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "SparseToDense",
        [sparse_indices, output_shape, sparse_values, default_value],
        {"validate_indices": validate_indices},
        name,
        device,
    )
    return result


def sparse_to_sparse_set_operation(
    set1_indices: _w.TensorLike,
    set1_values: _w.TensorLike,
    set1_shape: _w.TensorLike,
    set2_indices: _w.TensorLike,
    set2_values: _w.TensorLike,
    set2_shape: _w.TensorLike,
    set_operation: str,
    *,
    validate_indices: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "SparseToSparseSetOperation",
        [set1_indices, set1_values, set1_shape, set2_indices, set2_values, set2_shape],
        {"set_operation": set_operation, "validate_indices": validate_indices},
        name,
        device,
    )
    return result


def split(
    split_dim: _w.TensorLike,
    value: _w.TensorLike,
    num_split: int,
    *,
    name: str | None = None,
    device: str | None = None,
) -> list[_w.Tensor]:
    result: list[_w.Tensor] = _w.apply(
        "Split",
        [split_dim, value],
        {"num_split": num_split},
        name,
        device,
    )
    return result


def split_v(
    value: _w.TensorLike,
    size_splits: _w.TensorLike,
    split_dim: _w.TensorLike,
    num_split: int,
    *,
    name: str | None = None,
    device: str | None = None,
) -> list[_w.Tensor]:
    result: list[_w.Tensor] = _w.apply(
        "SplitV",
        [value, size_splits, split_dim],
        {"num_split": num_split},
        name,
        device,
    )
    return result


def sqrt(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Sqrt", [x], {}, name, device)
    return result


def sqrt_grad(
    y: _w.TensorLike,
    dy: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("SqrtGrad", [y, dy], {}, name, device)
    return result


def square(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Square", [x], {}, name, device)
    return result


def squared_difference(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("SquaredDifference", [x, y], {}, name, device)
    return result


def squeeze(
    input: _w.TensorLike,
    *,
    squeeze_dims: _abc.Sequence[int] = (),
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Squeeze", [input], {"squeeze_dims": squeeze_dims}, name, device)
    return result


def stack_close_v2(
    handle: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("StackCloseV2", [handle], {}, name, device)


def stack_pop_v2(
    handle: _w.TensorLike,
    elem_type: _w.DTypeLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("StackPopV2", [handle], {"elem_type": elem_type}, name, device)
    return result


def stack_push_v2(
    handle: _w.TensorLike,
    elem: _w.TensorLike,
    *,
    swap_memory: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StackPushV2",
        [handle, elem],
        {"swap_memory": swap_memory},
        name,
        device,
    )
    return result


def stack_v2(
    max_size: _w.TensorLike,
    elem_type: _w.DTypeLike,
    *,
    stack_name: str = "",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StackV2",
        [max_size],
        {"elem_type": elem_type, "stack_name": stack_name},
        name,
        device,
    )
    return result


def stateful_random_binomial(
    resource: _w.TensorLike,
    algorithm: _w.TensorLike,
    shape: _w.TensorLike,
    counts: _w.TensorLike,
    probs: _w.TensorLike,
    *,
    dtype: _w.DTypeLike = "int64",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StatefulRandomBinomial",
        [resource, algorithm, shape, counts, probs],
        {"dtype": dtype},
        name,
        device,
    )
    return result


def stateful_standard_normal_v2(
    resource: _w.TensorLike,
    algorithm: _w.TensorLike,
    shape: _w.TensorLike,
    *,
    dtype: _w.DTypeLike = "float32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StatefulStandardNormalV2",
        [resource, algorithm, shape],
        {"dtype": dtype},
        name,
        device,
    )
    return result


def stateful_truncated_normal(
    resource: _w.TensorLike,
    algorithm: _w.TensorLike,
    shape: _w.TensorLike,
    *,
    dtype: _w.DTypeLike = "float32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StatefulTruncatedNormal",
        [resource, algorithm, shape],
        {"dtype": dtype},
        name,
        device,
    )
    return result


def stateful_uniform(
    resource: _w.TensorLike,
    algorithm: _w.TensorLike,
    shape: _w.TensorLike,
    *,
    dtype: _w.DTypeLike = "float32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StatefulUniform",
        [resource, algorithm, shape],
        {"dtype": dtype},
        name,
        device,
    )
    return result


def stateful_uniform_full_int(
    resource: _w.TensorLike,
    algorithm: _w.TensorLike,
    shape: _w.TensorLike,
    *,
    dtype: _w.DTypeLike = "uint64",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StatefulUniformFullInt",
        [resource, algorithm, shape],
        {"dtype": dtype},
        name,
        device,
    )
    return result


def stateful_uniform_int(
    resource: _w.TensorLike,
    algorithm: _w.TensorLike,
    shape: _w.TensorLike,
    minval: _w.TensorLike,
    maxval: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StatefulUniformInt",
        [resource, algorithm, shape, minval, maxval],
        {},
        name,
        device,
    )
    return result


def stateless_multinomial(
    logits: _w.TensorLike,
    num_samples: _w.TensorLike,
    seed: _w.TensorLike,
    *,
    output_dtype: _w.DTypeLike = "int64",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StatelessMultinomial",
        [logits, num_samples, seed],
        {"output_dtype": output_dtype},
        name,
        device,
    )
    return result


def stateless_parameterized_truncated_normal(
    shape: _w.TensorLike,
    seed: _w.TensorLike,
    means: _w.TensorLike,
    stddevs: _w.TensorLike,
    minvals: _w.TensorLike,
    maxvals: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StatelessParameterizedTruncatedNormal",
        [shape, seed, means, stddevs, minvals, maxvals],
        {},
        name,
        device,
    )
    return result


def stateless_random_binomial(
    shape: _w.TensorLike,
    seed: _w.TensorLike,
    counts: _w.TensorLike,
    probs: _w.TensorLike,
    *,
    dtype: _w.DTypeLike = "int64",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StatelessRandomBinomial",
        [shape, seed, counts, probs],
        {"dtype": dtype},
        name,
        device,
    )
    return result


def stateless_random_gamma_v2(
    shape: _w.TensorLike,
    seed: _w.TensorLike,
    alpha: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("StatelessRandomGammaV2", [shape, seed, alpha], {}, name, device)
    return result


def stateless_random_gamma_v3(
    shape: _w.TensorLike,
    key: _w.TensorLike,
    counter: _w.TensorLike,
    alg: _w.TensorLike,
    alpha: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StatelessRandomGammaV3",
        [shape, key, counter, alg, alpha],
        {},
        name,
        device,
    )
    return result


def stateless_random_get_alg(*, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("StatelessRandomGetAlg", [], {}, name, device)
    return result


def stateless_random_get_key_counter(
    seed: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "StatelessRandomGetKeyCounter",
        [seed],
        {},
        name,
        device,
    )
    return result


def stateless_random_get_key_counter_alg(
    seed: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "StatelessRandomGetKeyCounterAlg",
        [seed],
        {},
        name,
        device,
    )
    return result


def stateless_random_normal(
    shape: _w.TensorLike,
    seed: _w.TensorLike,
    *,
    dtype: _w.DTypeLike = "float32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StatelessRandomNormal",
        [shape, seed],
        {"dtype": dtype},
        name,
        device,
    )
    return result


def stateless_random_normal_v2(
    shape: _w.TensorLike,
    key: _w.TensorLike,
    counter: _w.TensorLike,
    alg: _w.TensorLike,
    *,
    dtype: _w.DTypeLike = "float32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StatelessRandomNormalV2",
        [shape, key, counter, alg],
        {"dtype": dtype},
        name,
        device,
    )
    return result


def stateless_random_poisson(
    shape: _w.TensorLike,
    seed: _w.TensorLike,
    lam: _w.TensorLike,
    dtype: _w.DTypeLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StatelessRandomPoisson",
        [shape, seed, lam],
        {"dtype": dtype},
        name,
        device,
    )
    return result


def stateless_random_uniform(
    shape: _w.TensorLike,
    seed: _w.TensorLike,
    *,
    dtype: _w.DTypeLike = "float32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StatelessRandomUniform",
        [shape, seed],
        {"dtype": dtype},
        name,
        device,
    )
    return result


def stateless_random_uniform_full_int(
    shape: _w.TensorLike,
    seed: _w.TensorLike,
    *,
    dtype: _w.DTypeLike = "uint64",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StatelessRandomUniformFullInt",
        [shape, seed],
        {"dtype": dtype},
        name,
        device,
    )
    return result


def stateless_random_uniform_full_int_v2(
    shape: _w.TensorLike,
    key: _w.TensorLike,
    counter: _w.TensorLike,
    alg: _w.TensorLike,
    *,
    dtype: _w.DTypeLike = "uint64",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StatelessRandomUniformFullIntV2",
        [shape, key, counter, alg],
        {"dtype": dtype},
        name,
        device,
    )
    return result


def stateless_random_uniform_int(
    shape: _w.TensorLike,
    seed: _w.TensorLike,
    minval: _w.TensorLike,
    maxval: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StatelessRandomUniformInt",
        [shape, seed, minval, maxval],
        {},
        name,
        device,
    )
    return result


def stateless_random_uniform_int_v2(
    shape: _w.TensorLike,
    key: _w.TensorLike,
    counter: _w.TensorLike,
    alg: _w.TensorLike,
    minval: _w.TensorLike,
    maxval: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StatelessRandomUniformIntV2",
        [shape, key, counter, alg, minval, maxval],
        {},
        name,
        device,
    )
    return result


def stateless_random_uniform_v2(
    shape: _w.TensorLike,
    key: _w.TensorLike,
    counter: _w.TensorLike,
    alg: _w.TensorLike,
    *,
    dtype: _w.DTypeLike = "float32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StatelessRandomUniformV2",
        [shape, key, counter, alg],
        {"dtype": dtype},
        name,
        device,
    )
    return result


def stateless_shuffle(
    value: _w.TensorLike,
    key: _w.TensorLike,
    counter: _w.TensorLike,
    alg: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("StatelessShuffle", [value, key, counter, alg], {}, name, device)
    return result


def stateless_truncated_normal(
    shape: _w.TensorLike,
    seed: _w.TensorLike,
    *,
    dtype: _w.DTypeLike = "float32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StatelessTruncatedNormal",
        [shape, seed],
        {"dtype": dtype},
        name,
        device,
    )
    return result


def stateless_truncated_normal_v2(
    shape: _w.TensorLike,
    key: _w.TensorLike,
    counter: _w.TensorLike,
    alg: _w.TensorLike,
    *,
    dtype: _w.DTypeLike = "float32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StatelessTruncatedNormalV2",
        [shape, key, counter, alg],
        {"dtype": dtype},
        name,
        device,
    )
    return result


def static_regex_full_match(
    input: _w.TensorLike,
    pattern: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StaticRegexFullMatch",
        [input],
        {"pattern": pattern},
        name,
        device,
    )
    return result


def static_regex_replace(
    input: _w.TensorLike,
    pattern: str,
    rewrite: str,
    *,
    replace_global: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StaticRegexReplace",
        [input],
        {"pattern": pattern, "rewrite": rewrite, "replace_global": replace_global},
        name,
        device,
    )
    return result


def stop_gradient(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("StopGradient", [input], {}, name, device)
    return result


def strided_slice(
    input: _w.TensorLike,
    begin: _w.TensorLike,
    end: _w.TensorLike,
    strides: _w.TensorLike,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StridedSlice",
        [input, begin, end, strides],
        {
            "begin_mask": begin_mask,
            "end_mask": end_mask,
            "ellipsis_mask": ellipsis_mask,
            "new_axis_mask": new_axis_mask,
            "shrink_axis_mask": shrink_axis_mask,
        },
        name,
        device,
    )
    return result


def strided_slice_grad(
    shape: _w.TensorLike,
    begin: _w.TensorLike,
    end: _w.TensorLike,
    strides: _w.TensorLike,
    dy: _w.TensorLike,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StridedSliceGrad",
        [shape, begin, end, strides, dy],
        {
            "begin_mask": begin_mask,
            "end_mask": end_mask,
            "ellipsis_mask": ellipsis_mask,
            "new_axis_mask": new_axis_mask,
            "shrink_axis_mask": shrink_axis_mask,
        },
        name,
        device,
    )
    return result


def string_format(
    inputs: _abc.Sequence[_w.TensorLike],
    *,
    template: str = "%s",
    placeholder: str = "%s",
    summarize: int = 3,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StringFormat",
        [inputs],
        {"template": template, "placeholder": placeholder, "summarize": summarize},
        name,
        device,
    )
    return result


def string_join(
    inputs: _abc.Sequence[_w.TensorLike],
    *,
    separator: str = "",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("StringJoin", [inputs], {"separator": separator}, name, device)
    return result


def string_length(
    input: _w.TensorLike,
    *,
    unit: str = "BYTE",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("StringLength", [input], {"unit": unit}, name, device)
    return result


def string_lower(
    input: _w.TensorLike,
    *,
    encoding: str = "",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("StringLower", [input], {"encoding": encoding}, name, device)
    return result


def string_n_grams(
    data: _w.TensorLike,
    data_splits: _w.TensorLike,
    separator: str,
    ngram_widths: _abc.Sequence[int],
    left_pad: str,
    right_pad: str,
    pad_width: int,
    preserve_short_sequences: bool,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "StringNGrams",
        [data, data_splits],
        {
            "separator": separator,
            "ngram_widths": ngram_widths,
            "left_pad": left_pad,
            "right_pad": right_pad,
            "pad_width": pad_width,
            "preserve_short_sequences": preserve_short_sequences,
        },
        name,
        device,
    )
    return result


def string_split(
    input: _w.TensorLike,
    delimiter: _w.TensorLike,
    *,
    skip_empty: bool = True,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "StringSplit",
        [input, delimiter],
        {"skip_empty": skip_empty},
        name,
        device,
    )
    return result


def string_split_v2(
    input: _w.TensorLike,
    sep: _w.TensorLike,
    *,
    maxsplit: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "StringSplitV2",
        [input, sep],
        {"maxsplit": maxsplit},
        name,
        device,
    )
    return result


def string_strip(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("StringStrip", [input], {}, name, device)
    return result


def string_to_hash_bucket(
    string_tensor: _w.TensorLike,
    num_buckets: int,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StringToHashBucket",
        [string_tensor],
        {"num_buckets": num_buckets},
        name,
        device,
    )
    return result


def string_to_hash_bucket_fast(
    input: _w.TensorLike,
    num_buckets: int,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StringToHashBucketFast",
        [input],
        {"num_buckets": num_buckets},
        name,
        device,
    )
    return result


def string_to_hash_bucket_strong(
    input: _w.TensorLike,
    num_buckets: int,
    key: _abc.Sequence[int],
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StringToHashBucketStrong",
        [input],
        {"num_buckets": num_buckets, "key": key},
        name,
        device,
    )
    return result


def string_to_number(
    string_tensor: _w.TensorLike,
    *,
    out_type: _w.DTypeLike = "float32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "StringToNumber",
        [string_tensor],
        {"out_type": out_type},
        name,
        device,
    )
    return result


def string_upper(
    input: _w.TensorLike,
    *,
    encoding: str = "",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("StringUpper", [input], {"encoding": encoding}, name, device)
    return result


def sub(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Sub", [x, y], {}, name, device)
    return result


def substr(
    input: _w.TensorLike,
    pos: _w.TensorLike,
    len: _w.TensorLike,
    *,
    unit: str = "BYTE",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Substr", [input, pos, len], {"unit": unit}, name, device)
    return result


def sum(
    input: _w.TensorLike,
    reduction_indices: _w.TensorLike,
    *,
    keep_dims: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "Sum",
        [input, reduction_indices],
        {"keep_dims": keep_dims},
        name,
        device,
    )
    return result


def svd(
    input: _w.TensorLike,
    *,
    compute_uv: bool = True,
    full_matrices: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "Svd",
        [input],
        {"compute_uv": compute_uv, "full_matrices": full_matrices},
        name,
        device,
    )
    return result


def tpu_compilation_result(*, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("TPUCompilationResult", [], {}, name, device)
    return result


def tpu_dummy_input(
    dtype: _w.DTypeLike,
    shape: _w.Shape,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TPUDummyInput",
        [],
        {"dtype": dtype, "shape": shape},
        name,
        device,
    )
    return result


def tpu_replicate_metadata(
    num_replicas: int,
    *,
    num_cores_per_replica: int = 1,
    topology: str = "",
    use_tpu: bool = True,
    device_assignment: _abc.Sequence[int] = (),
    computation_shape: _abc.Sequence[int] = (),
    host_compute_core: _abc.Sequence[str] = (),
    padding_map: _abc.Sequence[str] = (),
    step_marker_location: str = "STEP_MARK_AT_ENTRY",
    allow_soft_placement: bool = False,
    use_spmd_for_xla_partitioning: bool = False,
    use_shardy_partitioner: bool = False,
    tpu_compile_options_proto: str = "",
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply(
        "TPUReplicateMetadata",
        [],
        {
            "num_replicas": num_replicas,
            "num_cores_per_replica": num_cores_per_replica,
            "topology": topology,
            "use_tpu": use_tpu,
            "device_assignment": device_assignment,
            "computation_shape": computation_shape,
            "host_compute_core": host_compute_core,
            "padding_map": padding_map,
            "step_marker_location": step_marker_location,
            "allow_soft_placement": allow_soft_placement,
            "use_spmd_for_xla_partitioning": use_spmd_for_xla_partitioning,
            "use_shardy_partitioner": use_shardy_partitioner,
            "tpu_compile_options_proto": tpu_compile_options_proto,
        },
        name,
        device,
    )


def tpu_replicated_input(
    inputs: _abc.Sequence[_w.TensorLike],
    *,
    is_mirrored_variable: bool = False,
    index: int = -1,
    is_packed: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TPUReplicatedInput",
        [inputs],
        {"is_mirrored_variable": is_mirrored_variable, "index": index, "is_packed": is_packed},
        name,
        device,
    )
    return result


def tpu_replicated_output(
    input: _w.TensorLike,
    num_replicas: int,
    *,
    name: str | None = None,
    device: str | None = None,
) -> list[_w.Tensor]:
    result: list[_w.Tensor] = _w.apply(
        "TPUReplicatedOutput",
        [input],
        {"num_replicas": num_replicas},
        name,
        device,
    )
    return result


def take_dataset(
    input_dataset: _w.TensorLike,
    count: _w.TensorLike,
    output_types: _abc.Sequence[_w.DTypeLike],
    output_shapes: _abc.Sequence[_w.Shape],
    *,
    metadata: str = "",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TakeDataset",
        [input_dataset, count],
        {"output_types": output_types, "output_shapes": output_shapes, "metadata": metadata},
        name,
        device,
    )
    return result


def tan(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Tan", [x], {}, name, device)
    return result


def tanh(x: _w.TensorLike, *, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Tanh", [x], {}, name, device)
    return result


def tanh_grad(
    y: _w.TensorLike,
    dy: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("TanhGrad", [y, dy], {}, name, device)
    return result


def tensor_array_close_v3(
    handle: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("TensorArrayCloseV3", [handle], {}, name, device)


def tensor_array_concat_v3(
    handle: _w.TensorLike,
    flow_in: _w.TensorLike,
    dtype: _w.DTypeLike,
    *,
    element_shape_except0: _w.Shape = None,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "TensorArrayConcatV3",
        [handle, flow_in],
        {"dtype": dtype, "element_shape_except0": element_shape_except0},
        name,
        device,
    )
    return result


def tensor_array_gather_v3(
    handle: _w.TensorLike,
    indices: _w.TensorLike,
    flow_in: _w.TensorLike,
    dtype: _w.DTypeLike,
    *,
    element_shape: _w.Shape = None,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorArrayGatherV3",
        [handle, indices, flow_in],
        {"dtype": dtype, "element_shape": element_shape},
        name,
        device,
    )
    return result


def tensor_array_grad_v3(
    handle: _w.TensorLike,
    flow_in: _w.TensorLike,
    source: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "TensorArrayGradV3",
        [handle, flow_in],
        {"source": source},
        name,
        device,
    )
    return result


def tensor_array_read_v3(
    handle: _w.TensorLike,
    index: _w.TensorLike,
    flow_in: _w.TensorLike,
    dtype: _w.DTypeLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorArrayReadV3",
        [handle, index, flow_in],
        {"dtype": dtype},
        name,
        device,
    )
    return result


def tensor_array_scatter_v3(
    handle: _w.TensorLike,
    indices: _w.TensorLike,
    value: _w.TensorLike,
    flow_in: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorArrayScatterV3",
        [handle, indices, value, flow_in],
        {},
        name,
        device,
    )
    return result


def tensor_array_size_v3(
    handle: _w.TensorLike,
    flow_in: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("TensorArraySizeV3", [handle, flow_in], {}, name, device)
    return result


def tensor_array_split_v3(
    handle: _w.TensorLike,
    value: _w.TensorLike,
    lengths: _w.TensorLike,
    flow_in: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorArraySplitV3",
        [handle, value, lengths, flow_in],
        {},
        name,
        device,
    )
    return result


def tensor_array_v3(
    size: _w.TensorLike,
    dtype: _w.DTypeLike,
    *,
    element_shape: _w.Shape = None,
    dynamic_size: bool = False,
    clear_after_read: bool = True,
    identical_element_shapes: bool = False,
    tensor_array_name: str = "",
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "TensorArrayV3",
        [size],
        {
            "dtype": dtype,
            "element_shape": element_shape,
            "dynamic_size": dynamic_size,
            "clear_after_read": clear_after_read,
            "identical_element_shapes": identical_element_shapes,
            "tensor_array_name": tensor_array_name,
        },
        name,
        device,
    )
    return result


def tensor_array_write_v3(
    handle: _w.TensorLike,
    index: _w.TensorLike,
    value: _w.TensorLike,
    flow_in: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorArrayWriteV3",
        [handle, index, value, flow_in],
        {},
        name,
        device,
    )
    return result


def tensor_list_concat_v2(
    input_handle: _w.TensorLike,
    element_shape: _w.TensorLike,
    leading_dims: _w.TensorLike,
    element_dtype: _w.DTypeLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "TensorListConcatV2",
        [input_handle, element_shape, leading_dims],
        {"element_dtype": element_dtype},
        name,
        device,
    )
    return result


def tensor_list_element_shape(
    input_handle: _w.TensorLike,
    shape_type: _w.DTypeLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorListElementShape",
        [input_handle],
        {"shape_type": shape_type},
        name,
        device,
    )
    return result


def tensor_list_from_tensor(
    tensor: _w.TensorLike,
    element_shape: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("TensorListFromTensor", [tensor, element_shape], {}, name, device)
    return result


def tensor_list_gather(
    input_handle: _w.TensorLike,
    indices: _w.TensorLike,
    element_shape: _w.TensorLike,
    element_dtype: _w.DTypeLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorListGather",
        [input_handle, indices, element_shape],
        {"element_dtype": element_dtype},
        name,
        device,
    )
    return result


def tensor_list_get_item(
    input_handle: _w.TensorLike,
    index: _w.TensorLike,
    element_shape: _w.TensorLike,
    element_dtype: _w.DTypeLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorListGetItem",
        [input_handle, index, element_shape],
        {"element_dtype": element_dtype},
        name,
        device,
    )
    return result


def tensor_list_length(
    input_handle: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("TensorListLength", [input_handle], {}, name, device)
    return result


def tensor_list_pop_back(
    input_handle: _w.TensorLike,
    element_shape: _w.TensorLike,
    element_dtype: _w.DTypeLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "TensorListPopBack",
        [input_handle, element_shape],
        {"element_dtype": element_dtype},
        name,
        device,
    )
    return result


def tensor_list_push_back(
    input_handle: _w.TensorLike,
    tensor: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("TensorListPushBack", [input_handle, tensor], {}, name, device)
    return result


def tensor_list_reserve(
    element_shape: _w.TensorLike,
    num_elements: _w.TensorLike,
    element_dtype: _w.DTypeLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorListReserve",
        [element_shape, num_elements],
        {"element_dtype": element_dtype},
        name,
        device,
    )
    return result


def tensor_list_resize(
    input_handle: _w.TensorLike,
    size: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("TensorListResize", [input_handle, size], {}, name, device)
    return result


def tensor_list_scatter(
    tensor: _w.TensorLike,
    indices: _w.TensorLike,
    element_shape: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorListScatter",
        [tensor, indices, element_shape],
        {},
        name,
        device,
    )
    return result


def tensor_list_scatter_into_existing_list(
    input_handle: _w.TensorLike,
    tensor: _w.TensorLike,
    indices: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorListScatterIntoExistingList",
        [input_handle, tensor, indices],
        {},
        name,
        device,
    )
    return result


def tensor_list_scatter_v2(
    tensor: _w.TensorLike,
    indices: _w.TensorLike,
    element_shape: _w.TensorLike,
    num_elements: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorListScatterV2",
        [tensor, indices, element_shape, num_elements],
        {},
        name,
        device,
    )
    return result


def tensor_list_set_item(
    input_handle: _w.TensorLike,
    index: _w.TensorLike,
    item: _w.TensorLike,
    *,
    resize_if_index_out_of_bounds: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorListSetItem",
        [input_handle, index, item],
        {"resize_if_index_out_of_bounds": resize_if_index_out_of_bounds},
        name,
        device,
    )
    return result


def tensor_list_split(
    tensor: _w.TensorLike,
    element_shape: _w.TensorLike,
    lengths: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorListSplit",
        [tensor, element_shape, lengths],
        {},
        name,
        device,
    )
    return result


def tensor_list_stack(
    input_handle: _w.TensorLike,
    element_shape: _w.TensorLike,
    element_dtype: _w.DTypeLike,
    *,
    num_elements: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorListStack",
        [input_handle, element_shape],
        {"element_dtype": element_dtype, "num_elements": num_elements},
        name,
        device,
    )
    return result


def tensor_scatter_add(
    tensor: _w.TensorLike,
    indices: _w.TensorLike,
    updates: _w.TensorLike,
    *,
    bad_indices_policy: str = "",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorScatterAdd",
        [tensor, indices, updates],
        {"bad_indices_policy": bad_indices_policy},
        name,
        device,
    )
    return result


def tensor_scatter_max(
    tensor: _w.TensorLike,
    indices: _w.TensorLike,
    updates: _w.TensorLike,
    *,
    bad_indices_policy: str = "",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorScatterMax",
        [tensor, indices, updates],
        {"bad_indices_policy": bad_indices_policy},
        name,
        device,
    )
    return result


def tensor_scatter_min(
    tensor: _w.TensorLike,
    indices: _w.TensorLike,
    updates: _w.TensorLike,
    *,
    bad_indices_policy: str = "",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorScatterMin",
        [tensor, indices, updates],
        {"bad_indices_policy": bad_indices_policy},
        name,
        device,
    )
    return result


def tensor_scatter_sub(
    tensor: _w.TensorLike,
    indices: _w.TensorLike,
    updates: _w.TensorLike,
    *,
    bad_indices_policy: str = "",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorScatterSub",
        [tensor, indices, updates],
        {"bad_indices_policy": bad_indices_policy},
        name,
        device,
    )
    return result


def tensor_scatter_update(
    tensor: _w.TensorLike,
    indices: _w.TensorLike,
    updates: _w.TensorLike,
    *,
    bad_indices_policy: str = "",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorScatterUpdate",
        [tensor, indices, updates],
        {"bad_indices_policy": bad_indices_policy},
        name,
        device,
    )
    return result


def tensor_slice_dataset(
    components: _abc.Sequence[_w.TensorLike],
    output_shapes: _abc.Sequence[_w.Shape],
    *,
    is_files: bool = False,
    metadata: str = "",
    replicate_on_split: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorSliceDataset",
        [components],
        {
            "output_shapes": output_shapes,
            "is_files": is_files,
            "metadata": metadata,
            "replicate_on_split": replicate_on_split,
        },
        name,
        device,
    )
    return result


def tensor_strided_slice_update(
    input: _w.TensorLike,
    begin: _w.TensorLike,
    end: _w.TensorLike,
    strides: _w.TensorLike,
    value: _w.TensorLike,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TensorStridedSliceUpdate",
        [input, begin, end, strides, value],
        {
            "begin_mask": begin_mask,
            "end_mask": end_mask,
            "ellipsis_mask": ellipsis_mask,
            "new_axis_mask": new_axis_mask,
            "shrink_axis_mask": shrink_axis_mask,
        },
        name,
        device,
    )
    return result


def tile(
    input: _w.TensorLike,
    multiples: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Tile", [input, multiples], {}, name, device)
    return result


def to_bool(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("ToBool", [input], {}, name, device)
    return result


def top_k_v2(
    input: _w.TensorLike,
    k: _w.TensorLike,
    *,
    sorted: bool = True,
    index_type: _w.DTypeLike = "int32",
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "TopKV2",
        [input, k],
        {"sorted": sorted, "index_type": index_type},
        name,
        device,
    )
    return result


def transpose(
    x: _w.TensorLike,
    perm: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Transpose", [x, perm], {}, name, device)
    return result


def tridiagonal_mat_mul(
    superdiag: _w.TensorLike,
    maindiag: _w.TensorLike,
    subdiag: _w.TensorLike,
    rhs: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TridiagonalMatMul",
        [superdiag, maindiag, subdiag, rhs],
        {},
        name,
        device,
    )
    return result


def tridiagonal_solve(
    diagonals: _w.TensorLike,
    rhs: _w.TensorLike,
    *,
    partial_pivoting: bool = True,
    perturb_singular: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TridiagonalSolve",
        [diagonals, rhs],
        {"partial_pivoting": partial_pivoting, "perturb_singular": perturb_singular},
        name,
        device,
    )
    return result


def truncate_div(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("TruncateDiv", [x, y], {}, name, device)
    return result


def truncate_mod(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("TruncateMod", [x, y], {}, name, device)
    return result


def truncated_normal(
    shape: _w.TensorLike,
    dtype: _w.DTypeLike,
    *,
    seed: int = 0,
    seed2: int = 0,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "TruncatedNormal",
        [shape],
        {"seed": seed, "seed2": seed2, "dtype": dtype},
        name,
        device,
    )
    return result


def unicode_decode(
    input: _w.TensorLike,
    input_encoding: str,
    *,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    Tsplits: _w.DTypeLike = "int64",
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "UnicodeDecode",
        [input],
        {
            "input_encoding": input_encoding,
            "errors": errors,
            "replacement_char": replacement_char,
            "replace_control_characters": replace_control_characters,
            "Tsplits": Tsplits,
        },
        name,
        device,
    )
    return result


def unicode_decode_with_offsets(
    input: _w.TensorLike,
    input_encoding: str,
    *,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    Tsplits: _w.DTypeLike = "int64",
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "UnicodeDecodeWithOffsets",
        [input],
        {
            "input_encoding": input_encoding,
            "errors": errors,
            "replacement_char": replacement_char,
            "replace_control_characters": replace_control_characters,
            "Tsplits": Tsplits,
        },
        name,
        device,
    )
    return result


def unicode_encode(
    input_values: _w.TensorLike,
    input_splits: _w.TensorLike,
    output_encoding: str,
    *,
    errors: str = "replace",
    replacement_char: int = 65533,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "UnicodeEncode",
        [input_values, input_splits],
        {
            "errors": errors,
            "output_encoding": output_encoding,
            "replacement_char": replacement_char,
        },
        name,
        device,
    )
    return result


def unicode_transcode(
    input: _w.TensorLike,
    input_encoding: str,
    output_encoding: str,
    *,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "UnicodeTranscode",
        [input],
        {
            "input_encoding": input_encoding,
            "output_encoding": output_encoding,
            "errors": errors,
            "replacement_char": replacement_char,
            "replace_control_characters": replace_control_characters,
        },
        name,
        device,
    )
    return result


def uniform_dequantize(
    input: _w.TensorLike,
    scales: _w.TensorLike,
    zero_points: _w.TensorLike,
    Tout: _w.DTypeLike,
    quantization_min_val: int,
    quantization_max_val: int,
    *,
    quantization_axis: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "UniformDequantize",
        [input, scales, zero_points],
        {
            "Tout": Tout,
            "quantization_axis": quantization_axis,
            "quantization_min_val": quantization_min_val,
            "quantization_max_val": quantization_max_val,
        },
        name,
        device,
    )
    return result


def uniform_quantize(
    input: _w.TensorLike,
    scales: _w.TensorLike,
    zero_points: _w.TensorLike,
    Tout: _w.DTypeLike,
    quantization_min_val: int,
    quantization_max_val: int,
    *,
    quantization_axis: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "UniformQuantize",
        [input, scales, zero_points],
        {
            "Tout": Tout,
            "quantization_axis": quantization_axis,
            "quantization_min_val": quantization_min_val,
            "quantization_max_val": quantization_max_val,
        },
        name,
        device,
    )
    return result


def uniform_quantized_add(
    lhs: _w.TensorLike,
    rhs: _w.TensorLike,
    lhs_scales: _w.TensorLike,
    lhs_zero_points: _w.TensorLike,
    rhs_scales: _w.TensorLike,
    rhs_zero_points: _w.TensorLike,
    output_scales: _w.TensorLike,
    output_zero_points: _w.TensorLike,
    lhs_quantization_min_val: int,
    lhs_quantization_max_val: int,
    rhs_quantization_min_val: int,
    rhs_quantization_max_val: int,
    output_quantization_min_val: int,
    output_quantization_max_val: int,
    *,
    lhs_quantization_axis: int = -1,
    rhs_quantization_axis: int = -1,
    output_quantization_axis: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "UniformQuantizedAdd",
        [
            lhs,
            rhs,
            lhs_scales,
            lhs_zero_points,
            rhs_scales,
            rhs_zero_points,
            output_scales,
            output_zero_points,
        ],
        {
            "lhs_quantization_axis": lhs_quantization_axis,
            "lhs_quantization_min_val": lhs_quantization_min_val,
            "lhs_quantization_max_val": lhs_quantization_max_val,
            "rhs_quantization_axis": rhs_quantization_axis,
            "rhs_quantization_min_val": rhs_quantization_min_val,
            "rhs_quantization_max_val": rhs_quantization_max_val,
            "output_quantization_axis": output_quantization_axis,
            "output_quantization_min_val": output_quantization_min_val,
            "output_quantization_max_val": output_quantization_max_val,
        },
        name,
        device,
    )
    return result


def uniform_quantized_clip_by_value(
    operand: _w.TensorLike,
    min: _w.TensorLike,
    max: _w.TensorLike,
    scales: _w.TensorLike,
    zero_points: _w.TensorLike,
    quantization_min_val: int,
    quantization_max_val: int,
    *,
    quantization_axis: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "UniformQuantizedClipByValue",
        [operand, min, max, scales, zero_points],
        {
            "quantization_axis": quantization_axis,
            "quantization_min_val": quantization_min_val,
            "quantization_max_val": quantization_max_val,
        },
        name,
        device,
    )
    return result


def uniform_quantized_convolution(
    lhs: _w.TensorLike,
    rhs: _w.TensorLike,
    lhs_scales: _w.TensorLike,
    lhs_zero_points: _w.TensorLike,
    rhs_scales: _w.TensorLike,
    rhs_zero_points: _w.TensorLike,
    output_scales: _w.TensorLike,
    output_zero_points: _w.TensorLike,
    Tout: _w.DTypeLike,
    padding: str,
    lhs_quantization_min_val: int,
    lhs_quantization_max_val: int,
    rhs_quantization_min_val: int,
    rhs_quantization_max_val: int,
    output_quantization_min_val: int,
    output_quantization_max_val: int,
    *,
    window_strides: _abc.Sequence[int] = (),
    explicit_padding: _abc.Sequence[int] = (),
    lhs_dilation: _abc.Sequence[int] = (),
    rhs_dilation: _abc.Sequence[int] = (),
    batch_group_count: int = 1,
    feature_group_count: int = 1,
    dimension_numbers: str = "",
    lhs_quantization_axis: int = -1,
    rhs_quantization_axis: int = -1,
    output_quantization_axis: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "UniformQuantizedConvolution",
        [
            lhs,
            rhs,
            lhs_scales,
            lhs_zero_points,
            rhs_scales,
            rhs_zero_points,
            output_scales,
            output_zero_points,
        ],
        {
            "Tout": Tout,
            "window_strides": window_strides,
            "padding": padding,
            "explicit_padding": explicit_padding,
            "lhs_dilation": lhs_dilation,
            "rhs_dilation": rhs_dilation,
            "batch_group_count": batch_group_count,
            "feature_group_count": feature_group_count,
            "dimension_numbers": dimension_numbers,
            "lhs_quantization_axis": lhs_quantization_axis,
            "lhs_quantization_min_val": lhs_quantization_min_val,
            "lhs_quantization_max_val": lhs_quantization_max_val,
            "rhs_quantization_axis": rhs_quantization_axis,
            "rhs_quantization_min_val": rhs_quantization_min_val,
            "rhs_quantization_max_val": rhs_quantization_max_val,
            "output_quantization_axis": output_quantization_axis,
            "output_quantization_min_val": output_quantization_min_val,
            "output_quantization_max_val": output_quantization_max_val,
        },
        name,
        device,
    )
    return result


def uniform_quantized_convolution_hybrid(
    lhs: _w.TensorLike,
    rhs: _w.TensorLike,
    rhs_scales: _w.TensorLike,
    rhs_zero_points: _w.TensorLike,
    Tout: _w.DTypeLike,
    padding: str,
    rhs_quantization_min_val: int,
    rhs_quantization_max_val: int,
    *,
    window_strides: _abc.Sequence[int] = (),
    explicit_padding: _abc.Sequence[int] = (),
    lhs_dilation: _abc.Sequence[int] = (),
    rhs_dilation: _abc.Sequence[int] = (),
    batch_group_count: int = 1,
    feature_group_count: int = 1,
    dimension_numbers: str = "",
    rhs_quantization_axis: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "UniformQuantizedConvolutionHybrid",
        [lhs, rhs, rhs_scales, rhs_zero_points],
        {
            "Tout": Tout,
            "window_strides": window_strides,
            "padding": padding,
            "explicit_padding": explicit_padding,
            "lhs_dilation": lhs_dilation,
            "rhs_dilation": rhs_dilation,
            "batch_group_count": batch_group_count,
            "feature_group_count": feature_group_count,
            "dimension_numbers": dimension_numbers,
            "rhs_quantization_axis": rhs_quantization_axis,
            "rhs_quantization_min_val": rhs_quantization_min_val,
            "rhs_quantization_max_val": rhs_quantization_max_val,
        },
        name,
        device,
    )
    return result


def uniform_quantized_dot(
    lhs: _w.TensorLike,
    rhs: _w.TensorLike,
    lhs_scales: _w.TensorLike,
    lhs_zero_points: _w.TensorLike,
    rhs_scales: _w.TensorLike,
    rhs_zero_points: _w.TensorLike,
    output_scales: _w.TensorLike,
    output_zero_points: _w.TensorLike,
    Tout: _w.DTypeLike,
    lhs_quantization_min_val: int,
    lhs_quantization_max_val: int,
    rhs_quantization_min_val: int,
    rhs_quantization_max_val: int,
    output_quantization_min_val: int,
    output_quantization_max_val: int,
    *,
    lhs_quantization_axis: int = -1,
    rhs_quantization_axis: int = -1,
    output_quantization_axis: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "UniformQuantizedDot",
        [
            lhs,
            rhs,
            lhs_scales,
            lhs_zero_points,
            rhs_scales,
            rhs_zero_points,
            output_scales,
            output_zero_points,
        ],
        {
            "Tout": Tout,
            "lhs_quantization_axis": lhs_quantization_axis,
            "lhs_quantization_min_val": lhs_quantization_min_val,
            "lhs_quantization_max_val": lhs_quantization_max_val,
            "rhs_quantization_axis": rhs_quantization_axis,
            "rhs_quantization_min_val": rhs_quantization_min_val,
            "rhs_quantization_max_val": rhs_quantization_max_val,
            "output_quantization_axis": output_quantization_axis,
            "output_quantization_min_val": output_quantization_min_val,
            "output_quantization_max_val": output_quantization_max_val,
        },
        name,
        device,
    )
    return result


def uniform_quantized_dot_hybrid(
    lhs: _w.TensorLike,
    rhs: _w.TensorLike,
    rhs_scales: _w.TensorLike,
    rhs_zero_points: _w.TensorLike,
    Tout: _w.DTypeLike,
    rhs_quantization_min_val: int,
    rhs_quantization_max_val: int,
    *,
    rhs_quantization_axis: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "UniformQuantizedDotHybrid",
        [lhs, rhs, rhs_scales, rhs_zero_points],
        {
            "Tout": Tout,
            "rhs_quantization_axis": rhs_quantization_axis,
            "rhs_quantization_min_val": rhs_quantization_min_val,
            "rhs_quantization_max_val": rhs_quantization_max_val,
        },
        name,
        device,
    )
    return result


def uniform_requantize(
    input: _w.TensorLike,
    input_scales: _w.TensorLike,
    input_zero_points: _w.TensorLike,
    output_scales: _w.TensorLike,
    output_zero_points: _w.TensorLike,
    Tout: _w.DTypeLike,
    input_quantization_min_val: int,
    input_quantization_max_val: int,
    output_quantization_min_val: int,
    output_quantization_max_val: int,
    *,
    input_quantization_axis: int = -1,
    output_quantization_axis: int = -1,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "UniformRequantize",
        [input, input_scales, input_zero_points, output_scales, output_zero_points],
        {
            "Tout": Tout,
            "input_quantization_axis": input_quantization_axis,
            "input_quantization_min_val": input_quantization_min_val,
            "input_quantization_max_val": input_quantization_max_val,
            "output_quantization_axis": output_quantization_axis,
            "output_quantization_min_val": output_quantization_min_val,
            "output_quantization_max_val": output_quantization_max_val,
        },
        name,
        device,
    )
    return result


def unique(
    x: _w.TensorLike,
    *,
    out_idx: _w.DTypeLike = "int32",
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "Unique",
        [x],
        {"out_idx": out_idx},
        name,
        device,
    )
    return result


def unique_v2(
    x: _w.TensorLike,
    axis: _w.TensorLike,
    *,
    out_idx: _w.DTypeLike = "int32",
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "UniqueV2",
        [x, axis],
        {"out_idx": out_idx},
        name,
        device,
    )
    return result


def unique_with_counts(
    x: _w.TensorLike,
    *,
    out_idx: _w.DTypeLike = "int32",
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "UniqueWithCounts",
        [x],
        {"out_idx": out_idx},
        name,
        device,
    )
    return result


def unique_with_counts_v2(
    x: _w.TensorLike,
    axis: _w.TensorLike,
    *,
    out_idx: _w.DTypeLike = "int32",
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "UniqueWithCountsV2",
        [x, axis],
        {"out_idx": out_idx},
        name,
        device,
    )
    return result


def unpack(
    value: _w.TensorLike,
    num: int,
    *,
    axis: int = 0,
    name: str | None = None,
    device: str | None = None,
) -> list[_w.Tensor]:
    result: list[_w.Tensor] = _w.apply("Unpack", [value], {"num": num, "axis": axis}, name, device)
    return result


def unravel_index(
    indices: _w.TensorLike,
    dims: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("UnravelIndex", [indices, dims], {}, name, device)
    return result


def unsorted_segment_join(
    inputs: _w.TensorLike,
    segment_ids: _w.TensorLike,
    num_segments: _w.TensorLike,
    *,
    separator: str = "",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "UnsortedSegmentJoin",
        [inputs, segment_ids, num_segments],
        {"separator": separator},
        name,
        device,
    )
    return result


def unsorted_segment_max(
    data: _w.TensorLike,
    segment_ids: _w.TensorLike,
    num_segments: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "UnsortedSegmentMax",
        [data, segment_ids, num_segments],
        {},
        name,
        device,
    )
    return result


def unsorted_segment_min(
    data: _w.TensorLike,
    segment_ids: _w.TensorLike,
    num_segments: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "UnsortedSegmentMin",
        [data, segment_ids, num_segments],
        {},
        name,
        device,
    )
    return result


def unsorted_segment_prod(
    data: _w.TensorLike,
    segment_ids: _w.TensorLike,
    num_segments: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "UnsortedSegmentProd",
        [data, segment_ids, num_segments],
        {},
        name,
        device,
    )
    return result


def unsorted_segment_sum(
    data: _w.TensorLike,
    segment_ids: _w.TensorLike,
    num_segments: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "UnsortedSegmentSum",
        [data, segment_ids, num_segments],
        {},
        name,
        device,
    )
    return result


def upper_bound(
    sorted_inputs: _w.TensorLike,
    values: _w.TensorLike,
    *,
    out_type: _w.DTypeLike = "int32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "UpperBound",
        [sorted_inputs, values],
        {"out_type": out_type},
        name,
        device,
    )
    return result


def var_is_initialized_op(
    resource: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("VarIsInitializedOp", [resource], {}, name, device)
    return result


def variable_shape(
    input: _w.TensorLike,
    *,
    out_type: _w.DTypeLike = "int32",
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("VariableShape", [input], {"out_type": out_type}, name, device)
    return result


def where(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Where", [input], {}, name, device)
    return result


def xdivy(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Xdivy", [x, y], {}, name, device)
    return result


def xla_all_reduce(
    input: _w.TensorLike,
    group_assignment: _w.TensorLike,
    reduce_op: str,
    mode: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "XlaAllReduce",
        [input, group_assignment],
        {"reduce_op": reduce_op, "mode": mode},
        name,
        device,
    )
    return result


def xla_broadcast_helper(
    lhs: _w.TensorLike,
    rhs: _w.TensorLike,
    broadcast_dims: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "XlaBroadcastHelper",
        [lhs, rhs, broadcast_dims],
        {},
        name,
        device,
    )
    return result


def xla_cluster_output(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("XlaClusterOutput", [input], {}, name, device)
    return result


def xla_concat_nd(
    inputs: _abc.Sequence[_w.TensorLike],
    num_concats: _abc.Sequence[int],
    *,
    paddings: _abc.Sequence[int] = (),
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "XlaConcatND",
        [inputs],
        {"num_concats": num_concats, "paddings": paddings},
        name,
        device,
    )
    return result


def xla_conv(
    lhs: _w.TensorLike,
    rhs: _w.TensorLike,
    window_strides: _w.TensorLike,
    padding: _w.TensorLike,
    lhs_dilation: _w.TensorLike,
    rhs_dilation: _w.TensorLike,
    feature_group_count: _w.TensorLike,
    dimension_numbers: str,
    precision_config: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "XlaConv",
        [lhs, rhs, window_strides, padding, lhs_dilation, rhs_dilation, feature_group_count],
        {"dimension_numbers": dimension_numbers, "precision_config": precision_config},
        name,
        device,
    )
    return result


def xla_conv_v2(
    lhs: _w.TensorLike,
    rhs: _w.TensorLike,
    window_strides: _w.TensorLike,
    padding: _w.TensorLike,
    lhs_dilation: _w.TensorLike,
    rhs_dilation: _w.TensorLike,
    feature_group_count: _w.TensorLike,
    dimension_numbers: str,
    precision_config: str,
    preferred_element_type: _w.DTypeLike,
    *,
    batch_group_count: int = 1,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "XlaConvV2",
        [lhs, rhs, window_strides, padding, lhs_dilation, rhs_dilation, feature_group_count],
        {
            "dimension_numbers": dimension_numbers,
            "precision_config": precision_config,
            "preferred_element_type": preferred_element_type,
            "batch_group_count": batch_group_count,
        },
        name,
        device,
    )
    return result


def xla_custom_call(
    args: _abc.Sequence[_w.TensorLike],
    target_name: str,
    backend_config: str,
    dtype: _w.DTypeLike,
    shape: _w.Shape,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "XlaCustomCall",
        [args],
        {
            "target_name": target_name,
            "backend_config": backend_config,
            "dtype": dtype,
            "shape": shape,
        },
        name,
        device,
    )
    return result


def xla_custom_call_v2(
    operands: _abc.Sequence[_w.TensorLike],
    call_target_name: str,
    backend_config: str,
    has_side_effect: bool,
    result_dtypes: _abc.Sequence[_w.DTypeLike],
    result_shapes: _abc.Sequence[_w.Shape],
    *,
    name: str | None = None,
    device: str | None = None,
) -> list[_w.Tensor]:
    result: list[_w.Tensor] = _w.apply(
        "XlaCustomCallV2",
        [operands],
        {
            "call_target_name": call_target_name,
            "backend_config": backend_config,
            "has_side_effect": has_side_effect,
            "result_dtypes": result_dtypes,
            "result_shapes": result_shapes,
        },
        name,
        device,
    )
    return result


def xla_dequantize(
    input: _w.TensorLike,
    min_range: float,
    max_range: float,
    mode: str,
    transpose_output: bool,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "XlaDequantize",
        [input],
        {
            "min_range": min_range,
            "max_range": max_range,
            "mode": mode,
            "transpose_output": transpose_output,
        },
        name,
        device,
    )
    return result


def xla_dot(
    lhs: _w.TensorLike,
    rhs: _w.TensorLike,
    dimension_numbers: str,
    precision_config: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "XlaDot",
        [lhs, rhs],
        {"dimension_numbers": dimension_numbers, "precision_config": precision_config},
        name,
        device,
    )
    return result


def xla_dot_v2(
    lhs: _w.TensorLike,
    rhs: _w.TensorLike,
    dimension_numbers: str,
    precision_config: str,
    preferred_element_type: _w.DTypeLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "XlaDotV2",
        [lhs, rhs],
        {
            "dimension_numbers": dimension_numbers,
            "precision_config": precision_config,
            "preferred_element_type": preferred_element_type,
        },
        name,
        device,
    )
    return result


def xla_dynamic_slice(
    input: _w.TensorLike,
    start_indices: _w.TensorLike,
    size_indices: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "XlaDynamicSlice",
        [input, start_indices, size_indices],
        {},
        name,
        device,
    )
    return result


def xla_dynamic_update_slice(
    input: _w.TensorLike,
    update: _w.TensorLike,
    indices: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "XlaDynamicUpdateSlice",
        [input, update, indices],
        {},
        name,
        device,
    )
    return result


def xla_einsum(
    a: _w.TensorLike,
    b: _w.TensorLike,
    equation: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("XlaEinsum", [a, b], {"equation": equation}, name, device)
    return result


def xla_gather(
    operand: _w.TensorLike,
    start_indices: _w.TensorLike,
    slice_sizes: _w.TensorLike,
    dimension_numbers: str,
    indices_are_sorted: bool,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "XlaGather",
        [operand, start_indices, slice_sizes],
        {"dimension_numbers": dimension_numbers, "indices_are_sorted": indices_are_sorted},
        name,
        device,
    )
    return result


def xla_key_value_sort(
    keys: _w.TensorLike,
    values: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "XlaKeyValueSort",
        [keys, values],
        {},
        name,
        device,
    )
    return result


def xla_optimization_barrier(
    input: _abc.Sequence[_w.TensorLike],
    *,
    name: str | None = None,
    device: str | None = None,
) -> list[_w.Tensor]:
    result: list[_w.Tensor] = _w.apply("XlaOptimizationBarrier", [input], {}, name, device)
    return result


def xla_pad(
    input: _w.TensorLike,
    padding_value: _w.TensorLike,
    padding_low: _w.TensorLike,
    padding_high: _w.TensorLike,
    padding_interior: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "XlaPad",
        [input, padding_value, padding_low, padding_high, padding_interior],
        {},
        name,
        device,
    )
    return result


def xla_recv(
    dtype: _w.DTypeLike,
    tensor_name: str,
    shape: _w.Shape,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "XlaRecv",
        [],
        {"dtype": dtype, "tensor_name": tensor_name, "shape": shape},
        name,
        device,
    )
    return result


def xla_recv_from_host(
    Toutput: _w.DTypeLike,
    shape: _w.Shape,
    key: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "XlaRecvFromHost",
        [],
        {"Toutput": Toutput, "shape": shape, "key": key},
        name,
        device,
    )
    return result


def xla_reduce_precision(
    operand: _w.TensorLike,
    exponent_bits: int,
    mantissa_bits: int,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "XlaReducePrecision",
        [operand],
        {"exponent_bits": exponent_bits, "mantissa_bits": mantissa_bits},
        name,
        device,
    )
    return result


def xla_reduce_scatter(
    input: _w.TensorLike,
    group_assignment: _w.TensorLike,
    scatter_dimension: _w.TensorLike,
    reduce_op: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "XlaReduceScatter",
        [input, group_assignment, scatter_dimension],
        {"reduce_op": reduce_op},
        name,
        device,
    )
    return result


def xla_replica_id(*, name: str | None = None, device: str | None = None) -> _w.Tensor:
    result: _w.Tensor = _w.apply("XlaReplicaId", [], {}, name, device)
    return result


def xla_rng_bit_generator(
    algorithm: _w.TensorLike,
    initial_state: _w.TensorLike,
    shape: _w.TensorLike,
    *,
    dtype: _w.DTypeLike = "uint64",
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "XlaRngBitGenerator",
        [algorithm, initial_state, shape],
        {"dtype": dtype},
        name,
        device,
    )
    return result


def xla_self_adjoint_eig(
    a: _w.TensorLike,
    lower: bool,
    max_iter: int,
    epsilon: float,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor] = _w.apply(
        "XlaSelfAdjointEig",
        [a],
        {"lower": lower, "max_iter": max_iter, "epsilon": epsilon},
        name,
        device,
    )
    return result


def xla_send(
    tensor: _w.TensorLike,
    tensor_name: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("XlaSend", [tensor], {"tensor_name": tensor_name}, name, device)


def xla_send_to_host(
    input: _w.TensorLike,
    key: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> None:
    _w.apply("XlaSendToHost", [input], {"key": key}, name, device)


def xla_set_bound(
    input: _w.TensorLike,
    bound: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("XlaSetBound", [input, bound], {}, name, device)
    return result


def xla_set_dynamic_dimension_size(
    input: _w.TensorLike,
    dim_index: _w.TensorLike,
    size: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "XlaSetDynamicDimensionSize",
        [input, dim_index, size],
        {},
        name,
        device,
    )
    return result


def xla_sharding(
    input: _w.TensorLike,
    *,
    sharding: str = "",
    unspecified_dims: _abc.Sequence[int] = (),
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "XlaSharding",
        [input],
        {"sharding": sharding, "unspecified_dims": unspecified_dims},
        name,
        device,
    )
    return result


def xla_sort(
    input: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("XlaSort", [input], {}, name, device)
    return result


def xla_split_nd(
    input: _w.TensorLike,
    N: int,
    num_splits: _abc.Sequence[int],
    *,
    paddings: _abc.Sequence[int] = (),
    name: str | None = None,
    device: str | None = None,
) -> list[_w.Tensor]:
    result: list[_w.Tensor] = _w.apply(
        "XlaSplitND",
        [input],
        {"N": N, "num_splits": num_splits, "paddings": paddings},
        name,
        device,
    )
    return result


def xla_spmd_full_to_shard_shape(
    input: _w.TensorLike,
    manual_sharding: str,
    *,
    dim: int = -1,
    unspecified_dims: _abc.Sequence[int] = (),
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "XlaSpmdFullToShardShape",
        [input],
        {"manual_sharding": manual_sharding, "dim": dim, "unspecified_dims": unspecified_dims},
        name,
        device,
    )
    return result


def xla_spmd_shard_to_full_shape(
    input: _w.TensorLike,
    manual_sharding: str,
    full_shape: _w.Shape,
    *,
    dim: int = -1,
    unspecified_dims: _abc.Sequence[int] = (),
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply(
        "XlaSpmdShardToFullShape",
        [input],
        {
            "manual_sharding": manual_sharding,
            "full_shape": full_shape,
            "dim": dim,
            "unspecified_dims": unspecified_dims,
        },
        name,
        device,
    )
    return result


def xla_svd(
    a: _w.TensorLike,
    max_iter: int,
    epsilon: float,
    precision_config: str,
    *,
    name: str | None = None,
    device: str | None = None,
) -> tuple[_w.Tensor, _w.Tensor, _w.Tensor]:
    result: tuple[_w.Tensor, _w.Tensor, _w.Tensor] = _w.apply(
        "XlaSvd",
        [a],
        {"max_iter": max_iter, "epsilon": epsilon, "precision_config": precision_config},
        name,
        device,
    )
    return result


def xlog1py(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Xlog1py", [x, y], {}, name, device)
    return result


def xlogy(
    x: _w.TensorLike,
    y: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Xlogy", [x, y], {}, name, device)
    return result


def zeros_like(
    x: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("ZerosLike", [x], {}, name, device)
    return result


def zeta(
    x: _w.TensorLike,
    q: _w.TensorLike,
    *,
    name: str | None = None,
    device: str | None = None,
) -> _w.Tensor:
    result: _w.Tensor = _w.apply("Zeta", [x, q], {}, name, device)
    return result
