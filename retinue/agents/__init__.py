"""The specialised agents. They use only the public API."""
