"""The profiles that a user can name."""

from tflower.devices.profiles.gpu import GPU
from tflower.devices.profiles.integers import INTEGER_ONLY
from tflower.devices.profiles.micro import MICRO

PROFILES = {profile.name: profile for profile in (GPU, MICRO, INTEGER_ONLY)}
