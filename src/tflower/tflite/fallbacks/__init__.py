"""Last resorts for an op whose builtin does not take its type of data, or so many axes."""

from tflower.ir.rewrite import RuleSet
from tflower.tflite.builder import TflBuilder
from tflower.tflite.fallbacks.dtypes import OTHER_TYPES
from tflower.tflite.fallbacks.ranks import FEWER_AXES

FALLBACKS: RuleSet[TflBuilder] = RuleSet(OTHER_TYPES, FEWER_AXES)
