"""A task board for coding agents."""
