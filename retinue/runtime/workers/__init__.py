"""Planner workers, and the queue that feeds them."""
