"""The board's side of `run`: what it should start next, and what each attempt took."""
