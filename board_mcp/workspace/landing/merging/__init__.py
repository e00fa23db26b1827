"""Merging a card and its target."""
