"""Branches and commits for cards, each with the person's approval."""
