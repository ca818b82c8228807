"""The profiles that a user can name."""

from tflower.tflite.profiles.gpu import GPU
from tflower.tflite.profiles.integers import INTEGER_ONLY
from tflower.tflite.profiles.micro import MICRO

PROFILES = {profile.name: profile for profile in (GPU, MICRO, INTEGER_ONLY)}
