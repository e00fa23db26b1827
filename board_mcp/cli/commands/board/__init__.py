"""Commands about a board and its cards."""
