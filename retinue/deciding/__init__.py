"""The deciding core, which does no I/O. Read `round.py` first."""
