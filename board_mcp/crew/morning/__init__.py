"""What a run keeps count of, and says when it ends."""
