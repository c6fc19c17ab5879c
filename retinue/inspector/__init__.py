"""Ways to look at what NPCs are doing."""
