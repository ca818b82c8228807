"""What each tf op means: its shape rule, evaluation, simplifications and decomposition.

Importing the package fills the tables in `core/registry.py` from every family's file.
"""

import importlib
import pkgutil

for _family in pkgutil.iter_modules(__path__, f"{__name__}."):
    if not _family.name.endswith(".stablehlo"):  # Most models need none of it.
        _files = importlib.import_module(_family.name).__path__
        for _module in pkgutil.walk_packages(_files, f"{_family.name}."):
            importlib.import_module(_module.name)
