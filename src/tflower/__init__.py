"""TensorFlow's graph compiler in Python. The names in `__all__` are the whole public API."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tflower.api import Diagnostic as Diagnostic
    from tflower.api import Error as Error
    from tflower.api.clustering import auto_cluster as auto_cluster
    from tflower.api.comparison.driver import compare as compare
    from tflower.api.conversion import Conversion as Conversion
    from tflower.api.conversion import convert as convert
    from tflower.api.derived import DerivedModel as DerivedModel
    from tflower.api.gradients import grad as grad
    from tflower.api.model import Model as Model
    from tflower.api.model import load as load
    from tflower.api.opt.driver import opt as opt
    from tflower.api.partitioning import partition as partition
    from tflower.api.training import train_step as train_step
    from tflower.api.translation import translate as translate
    from tflower.api.verification.error import VerificationError as VerificationError
    from tflower.api.wrappers.generation import generate_ops as generate_ops

_HOMES = {
    "Conversion": "api.conversion",
    "DerivedModel": "api.derived",
    "Diagnostic": "api",
    "Error": "api",
    "Model": "api.model",
    "VerificationError": "api.verification.error",
    "auto_cluster": "api.clustering",
    "compare": "api.comparison.driver",
    "convert": "api.conversion",
    "generate_ops": "api.wrappers.generation",
    "grad": "api.gradients",
    "load": "api.model",
    "opt": "api.opt.driver",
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
