"""From tf ops to stablehlo ops. Each file lowers the ops of its namesake under `ops/`."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
