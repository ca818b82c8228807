"""One file for each of `convert`'s targets.

Each has a `FILE_NAME`, and `convert(job, settings)`, which returns its part of the report.
"""
