"""What each tf op means: its shape rule, evaluation, simplifications and decomposition.

Importing the package fills the tables in `core/registry.py` from every family's file.
"""

import importlib
import pkgutil

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
