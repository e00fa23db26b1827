"""Dependencies, parents and relations, and what they make ready."""
