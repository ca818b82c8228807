"""Random networks of the ops that a microcontroller's memory plan and tiles treat specially."""

import numpy as np

from tflower.building import Graph, ops


def _weights(random, *shape):
    return random.normal(0, np.prod(shape[:-1]) ** -0.5, shape).astype(np.float32)


def convolution(random, x, filters, size=3, stride=1, padding="SAME", dilation=1, name=None):
    height = min(size, x.shape[1]) if x.shape[1] == 1 else size
    weights = _weights(random, height, size, x.shape[3], filters)
    y = ops.conv2d(
        x, weights, [1, stride, stride, 1], padding, dilations=[1, dilation, dilation, 1]
    )
    return ops.relu(y + _weights(random, filters), name=name)


def _layer(random, x, earlier):
    def pick(*choices):
        return choices[random.integers(len(choices))]

    batch, height, width, channels = x.shape
    is_large = width > 9 and (height > 9 or height == 1)
    size, stride = pick(1, 2, 3, 3, 4, 5), pick(1, 1, 1, 2, 3) if is_large else 1
    padding = pick("SAME", "SAME", "VALID") if is_large else "SAME"
    window, strides = (1 if height == 1 else size, size), [1, stride, stride, 1]
    alike = [y for y in earlier if y.shape[:3] == x.shape[:3] and y is not x]
    match pick(*["conv"] * 3, "depthwise", "pool", "join", "join", "pad", "grow", "gate", "point"):
        case "depthwise":
            weights = _weights(random, *window, channels, 1)
            return ops.depthwise_conv2d_native(x, weights, strides, padding)
        case "pool":
            return pick(ops.max_pool, ops.avg_pool)(x, [1, *window, 1], strides, padding)
        case "join" if alike:
            y = pick(*alike)
            return x + y if y.shape == x.shape else ops.concat_v2([x, y], 3)
        case "pad":
            rows = [0, 0] if height == 1 else random.integers(0, 4, 2).tolist()
            return ops.pad(x, [[0, 0], rows, random.integers(0, 4, 2).tolist(), [0, 0]])
        case "grow" if 1 < height < 24 and random.random() < 0.5:
            return ops.resize_nearest_neighbor(x, [2 * height, 2 * width], half_pixel_centers=True)
        case "grow" if 1 < height < 24:
            shape, weights = [batch, 2 * height, 2 * width, 8], _weights(random, 2, 2, 8, channels)
            return ops.conv2d_backprop_input(shape, weights, x, [1, 2, 2, 1], "SAME")
        case "gate":
            return x * ops.sigmoid(pick(x, x, ops.mean(x, [1, 2], keep_dims=True)))
        case "point":
            return pick(ops.tanh, ops.softmax, lambda x: x - ops.mean(x, [3], keep_dims=True))(x)
    dilation = pick(1, 1, 2) if stride == 1 and padding == "SAME" else 1
    return convolution(random, x, pick(3, 8, 16, 24), size, stride, padding, dilation)


def wide_network(seed):
    """Its inner tensors are larger than its input and its outputs."""
    random = np.random.default_rng(seed)
    height, width = (1, 400) if seed % 5 == 0 else random.integers(17, 36, 2).tolist()
    batch = 3 if seed % 7 == 2 else 1
    with Graph() as graph:
        values = [convolution(random, graph.input("x", [batch, height, width, 2]), 16)]
        for _ in range(random.integers(2, 8)):
            values.append(_layer(random, values[-1], values))
        outputs = {"y": convolution(random, values[-1], 2, 1)}
        if seed % 3 == 0:
            outputs["z"] = convolution(random, values[random.integers(len(values))], 1, 1)
    return graph.model(outputs)


def tangle(seed):
    """Slices, joins and arithmetic that read one another in any way."""
    random = np.random.default_rng(seed)

    def pick(choices):
        return choices[random.integers(len(choices))]

    with Graph() as graph:
        width = pick([64, 64, 3])
        values = [graph.input("x", [6, width]), graph.input("w", [2, width])]
        for _ in range(random.integers(4, 18)):
            x = pick(values[-4:] if random.random() < 0.7 else values)
            rows, low = x.shape[0], int(random.integers(x.shape[0]))
            match random.integers(8):
                case 0 | 1:
                    count = int(random.integers(1, rows - low + 1))
                    values.append(ops.slice(x, [low, 0], [count, width]))
                case 2 | 3 if rows < 12:
                    parts = [x, *(pick(values) for _ in range(random.integers(1, 3)))]
                    values.append(
                        ops.concat_v2([parts[i] for i in random.permutation(len(parts))], 0)
                    )
                case 4 if rows % 2 == 0:
                    values += ops.split(0, x, 2)
                case 5:
                    values.append(ops.reshape(ops.tanh(ops.reshape(x, [-1])), x.shape))
                case _:
                    values.append(
                        x - ops.sigmoid(y) if (y := pick(values)).shape[0] in (1, rows) else x * x
                    )
                    if y.shape[0] in (1, rows):
                        values.append(y * x)
        outputs = dict.fromkeys([values[-1], pick(values[2:]), pick(values[2:])])
    return graph.model({f"y{index}": y for index, y in enumerate(outputs)})
