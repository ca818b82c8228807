"""The classes and functions that a file may name. None of them runs its code or opens a file."""

from __future__ import annotations

import re
from typing import Any

import keras
from keras.src import ops
from keras.src.activations import activations
from keras.src.applications import convnext, inception_resnet_v2
from keras.src.ops import einops

_WITH_RANKS = """
    Conv{}D Conv{}DTranspose ConvLSTM{}D Cropping{}D UpSampling{}D ZeroPadding{}D SpatialDropout{}D
    AveragePooling{}D MaxPooling{}D GlobalAveragePooling{}D GlobalMaxPooling{}D
    AdaptiveAveragePooling{}D AdaptiveMaxPooling{}D
"""
AUGMENTATIONS = """
    RandomBrightness RandomContrast RandomFlip RandomRotation RandomTranslation RandomZoom
""".split()
_PLAIN = """
    Activation ELU LeakyReLU PReLU ReLU Softmax Dense EinsumDense Embedding ReversibleEmbedding
    Identity InputLayer Masking Flatten Permute RepeatVector Reshape
    DepthwiseConv1D DepthwiseConv2D SeparableConv1D SeparableConv2D
    AdditiveAttention Attention GroupedQueryAttention MultiHeadAttention
    Add Average Concatenate Dot Maximum Minimum Multiply Subtract
    BatchNormalization GroupNormalization LayerNormalization RMSNormalization
    SpectralNormalization UnitNormalization
    Bidirectional GRU GRUCell LSTM LSTMCell RNN SimpleRNN SimpleRNNCell StackedRNNCells
    TimeDistributed ActivityRegularization AlphaDropout Dropout GaussianDropout GaussianNoise
    CategoryEncoding CenterCrop Discretization MelSpectrogram Normalization Pipeline Rescaling
    Resizing STFTSpectrogram AugMix AutoContrast CutMix Equalization MixUp RandAugment Solarization
    RandomColorDegeneration RandomColorJitter RandomCrop RandomElasticTransform RandomErasing
    RandomGaussianBlur RandomGrayscale RandomHue RandomInvert RandomPerspective
    RandomPosterization RandomSaturation RandomSharpness RandomShear
"""
_NAMES = [*_PLAIN.split(), *AUGMENTATIONS]
_NAMES += [name.format(rank) for name in _WITH_RANKS.split() for rank in (1, 2, 3)]
LAYERS: dict[str, Any] = {name: getattr(keras.layers, name) for name in _NAMES} | {
    "LayerScale": convnext.LayerScale,
    "StochasticDepth": convnext.StochasticDepth,
    "CustomScaleLayer": inception_resnet_v2.CustomScaleLayer,
}
MODELS = ("Functional", "Model", "Sequential")
LOOKUPS = "FeatureSpace HashedCrossing Hashing IntegerLookup StringLookup TextVectorization".split()
"""Only TensorFlow runs them."""

ACTIVATIONS: dict[str, Any] = {
    name: getattr(keras.activations, name)
    for name in """
        celu elu exponential gelu glu hard_shrink hard_sigmoid hard_silu hard_swish hard_tanh
        leaky_relu linear log_sigmoid log_softmax mish relu relu6 selu sigmoid silu soft_shrink
        softmax softplus softsign sparse_plus sparse_sigmoid sparsemax squareplus swish tanh
        tanh_shrink
    """.split()
}

# The classes behind `keras.ops`. These modules have only arithmetic; the rest of `core` takes code.
_CORE = (
    "Cast ConvertToTensor SaturateCast Scatter ScatterUpdate Slice SliceUpdate StopGradient Unstack"
)
OPERATIONS: dict[str, dict[str, Any]] = {
    module.__name__: {
        name: kind
        for name, kind in vars(module).items()
        if isinstance(kind, type) and issubclass(kind, keras.Operation)
        if kind.__module__ == module.__name__ and (module is not ops.core or name in _CORE.split())
    }
    for module in (
        ops.numpy,
        ops.nn,
        ops.math,
        ops.core,
        ops.image,
        ops.linalg,
        einops,
        activations,
    )
}


def is_from_keras(entry: dict[str, Any]) -> bool:
    """A user's class may share a name with one of Keras's. An HDF5 file does not tell which."""
    module = entry.get("module", "keras")
    is_registered = ">" in (entry.get("registered_name") or "")
    return bool(re.match(r"(tf_)?keras(\.|$)", module or "")) and not is_registered


def operation(entry: dict[str, Any]) -> Any:
    """The class of an entry that is a call to `keras.ops`, and not a layer. Else None."""
    if "trainable" in entry["config"]:
        return None
    module = entry.get("module")
    homes = OPERATIONS.values() if module is None else [OPERATIONS.get(module, {})]
    return next((home[entry["class_name"]] for home in homes if entry["class_name"] in home), None)
