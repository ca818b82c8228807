"""Last resorts for an op whose builtin does not take its type of data, or so many axes."""

from tflower.backends.tflite.builder import TflBuilder
from tflower.backends.tflite.fallbacks.dtypes import OTHER_TYPES
from tflower.backends.tflite.fallbacks.ranks import FEWER_AXES
from tflower.ir.rewrite import RuleSet

FALLBACKS: RuleSet[TflBuilder] = RuleSet(OTHER_TYPES, FEWER_AXES)
