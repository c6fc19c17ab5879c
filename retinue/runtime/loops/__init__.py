"""Trio: the NPCs' tasks, and running inside the game's own kind of loop."""
