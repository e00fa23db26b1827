"""Reads a card's change for what lowers the bar (holds) and what a reader should know (notes)."""
