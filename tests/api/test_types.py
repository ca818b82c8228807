"""The types of the API say what the code does."""

from typing import get_args

import pytest

import tflower
from tflower.api.training import Loss, Optimizer
from tflower.autodiff.losses import LOSSES
from tflower.autodiff.optimizers import OPTIMIZERS
from tflower.conversion.request import PassState
from tflower.ir.pass_manager import STATES
from tflower.tfcompat.translate.driver import TRANSLATIONS, Translation


@pytest.mark.parametrize(
    ("literal", "table"),
    [(Loss, LOSSES), (Optimizer, OPTIMIZERS), (PassState, STATES), (Translation, TRANSLATIONS)],
)
def test_a_literal_has_every_choice(literal, table):
    assert set(get_args(literal)) == set(table)


def test_a_misspelled_setting_is_not_ignored():
    with pytest.raises(TypeError, match="output_array"):
        tflower.translate("graphdef-to-mlir", "", output_array="a")
