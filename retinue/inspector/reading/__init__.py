"""Reading a journal of any size quickly, while a game may be writing it."""
