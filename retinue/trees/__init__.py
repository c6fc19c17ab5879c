"""Runs a plan as a py_trees memory sequence whose leaves check each step's real effect."""

from retinue.model.text import standard_streams

with standard_streams():  # it asks standard output for its encoding as it is imported
    import py_trees  # noqa: F401
