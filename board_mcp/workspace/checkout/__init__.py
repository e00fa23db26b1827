"""Finding a checkout, and reading the code in it."""
