"""Variables, their optimizers, tables and iterators."""
