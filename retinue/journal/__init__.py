"""Storing batches and checkpoints in SQLite, on disk or in memory."""
