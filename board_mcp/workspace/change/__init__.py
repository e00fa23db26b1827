"""A card's whole change: which files, and their content before and after."""
