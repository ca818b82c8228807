"""Rules that find, in the tf ops as imported, the layers that JAX spelled out."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
