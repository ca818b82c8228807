"""Infinity, NaN and huge numbers, which some of LiteRT's kernels get wrong.

`ranges` says what one op may give, `flow` follows that through a module and finds where it shows,
and `exact_forms` replaces the kernels there. Everywhere else, a model keeps its ops.
"""
