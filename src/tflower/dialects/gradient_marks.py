"""The attributes that differentiation reads and writes. All but the first are our additions."""

from __future__ import annotations

from tflower.ir.definitions import Dialect, OpInfo, register

MARK = "_gradient_op_type"
"""The name under which TensorFlow registered a custom gradient."""
FUNCTION = "_gradient_function"
"""On an IdentityN. It takes a cotangent for each operand but the captured ones, then those."""
RECEIVERS = "_gradient_receivers"
"""The operands that the function's results are the cotangents of."""
CAPTURES = "_gradient_captures"
"""How many operands, at the end, are values that the function captured."""
CARRIER = "autodiff.custom_gradient"
"""Stands for such an IdentityN while a model is being differentiated."""
REREAD = "autodiff.reread"
"""Gives its first operand, a read of a variable that is written. The second is the first read."""
SHAPES_INPUT = "_shapes_input"
"""On an Assert: the input that must have the shape in its last operand."""

register(Dialect("autodiff", dict.fromkeys(["custom_gradient", "reread"], OpInfo(pure=True)).get))
