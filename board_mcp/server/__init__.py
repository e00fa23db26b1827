"""The team server and the local web board: HTTP, routes and sign-in."""
