"""What the page shows of one NPC."""
