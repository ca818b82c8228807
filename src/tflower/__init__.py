"""TensorFlow's graph compiler in Python. The names in `__all__` are the whole public API."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tflower.api import Diagnostic as Diagnostic
    from tflower.api import Error as Error
    from tflower.api.clustering import auto_cluster as auto_cluster
    from tflower.api.comparison import compare as compare
    from tflower.api.conversion import convert as convert
    from tflower.api.derived import DerivedModel as DerivedModel
    from tflower.api.gradients import grad as grad
    from tflower.api.model import Model as Model
    from tflower.api.model import load as load
    from tflower.api.opt import opt as opt
    from tflower.api.partitioning import partition as partition
    from tflower.api.training import train_step as train_step
    from tflower.api.translation import translate as translate
    from tflower.api.wrappers import generate_ops as generate_ops
    from tflower.conversion.driver import Conversion as Conversion
    from tflower.conversion.error import VerificationError as VerificationError

_HOMES = {
    "Conversion": "conversion.driver",
    "DerivedModel": "api.derived",
    "Diagnostic": "api",
    "Error": "api",
    "Model": "api.model",
    "VerificationError": "conversion.error",
    "auto_cluster": "api.clustering",
    "compare": "api.comparison",
    "convert": "api.conversion",
    "generate_ops": "api.wrappers",
    "grad": "api.gradients",
    "load": "api.model",
    "opt": "api.opt",
    "partition": "api.partitioning",
    "train_step": "api.training",
    "translate": "api.translation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    """Imports NumPy and the compiler on first use, so that `tflower --help` is quick."""
    if name not in _HOMES:
        raise AttributeError(f"module 'tflower' has no attribute '{name}'")
    import importlib

    return getattr(importlib.import_module(f"tflower.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
