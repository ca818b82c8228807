"""`tflower.grad`"""

from __future__ import annotations

from collections.abc import Sequence

from tflower.api.derived import DerivedModel, find_output, import_with_gradients, settle_overrides
from tflower.api.model import Model, selection_of
from tflower.autodiff.gradient_model import make_gradient
from tflower.autodiff.variables import thaw_constants
from tflower.dialects.tf_saved_model import DEFAULT_SIGNATURE, EXPORTED_NAMES
from tflower.formats.files import PathLike
from tflower.ir.collector import collector_paused
from tflower.ir.diagnostics import error
from tflower.ir.pass_manager import PassManager
from tflower.ir.symbols import entry_functions


def grad(
    model: Model | PathLike,
    *,
    of: str | None = None,
    wrt: str | Sequence[str],
    ordinary_gradients: bool = False,
) -> DerivedModel:
    """A model that computes the gradient of one output.

    It takes the same inputs and, unless the output is a scalar, a `cotangent` of the output's
    shape. For each name in `wrt` it returns `grad_NAME`, the gradient of sum(output * cotangent).

    Args:
        model: From `tflower.load`, or a path to give to it.
        of: The output. By default, the only one that holds floats.
        wrt: Inputs or variables. In a frozen graph, also constants.
        ordinary_gradients: Where the model does not carry a custom gradient, differentiate the
            forward ops. By default that is an error.

    Raises:
        Error: A name does not reach the output, or an op on the way has no gradient.
    """
    chosen = selection_of(model)
    names = [wrt] if isinstance(wrt, str) else list(dict.fromkeys(wrt))
    if not names:
        raise error("bad-usage", "wrt must name at least one input or variable")
    with collector_paused(), PassManager().stage("differentiate"):
        module = import_with_gradients(chosen, of)
        function, output = find_output(chosen, module, of)
        for other in (other for other in entry_functions(module) if other is not function):
            other.attrs["sym_visibility"] = "private"
            other.attrs.pop(EXPORTED_NAMES, None)
        if chosen.source.is_bare_graph:
            thaw_constants(module, function, names.__contains__)
        warnings = settle_overrides(chosen, module, ordinary_gradients)
        make_gradient(module, function, output, names)
        function.attrs[EXPORTED_NAMES] = (DEFAULT_SIGNATURE,)
        return DerivedModel(chosen, module, warnings)
