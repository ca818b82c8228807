"""For each of `convert`'s targets: its own `OPTIONS`, and the `summary` of its report."""

import importlib
import pkgutil
from types import ModuleType

TARGETS: dict[str, ModuleType] = {
    module.name.replace("_", "-"): importlib.import_module(f"{__name__}.{module.name}")
    for module in pkgutil.iter_modules(__path__)
}
