"""What a user says about a mind: modes, transitions and hooks."""
