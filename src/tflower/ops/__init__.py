"""What each tf op means: its shape rule, evaluation, simplifications and decomposition.

Importing the package fills the tables in `registry.py` from every family's file.
"""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
