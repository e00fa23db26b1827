"""Taking a whole board out, and bringing cards in."""
