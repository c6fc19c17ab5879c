"""What the page shows of the crowd and its world."""
