"""Reaching a team server."""
