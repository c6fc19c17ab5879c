"""Runs a plan as a py_trees memory sequence whose leaves check each step's real effect."""
