"""A card's branches, commits and pull requests."""
