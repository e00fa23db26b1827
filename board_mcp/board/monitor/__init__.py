"""Production errors and performance, as applications report them."""
