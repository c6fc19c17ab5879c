"""What is stored: minds, inputs and entries, and how each is applied. None of it needs the game's code."""
