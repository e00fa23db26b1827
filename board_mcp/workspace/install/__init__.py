"""Registering this program with clients, and updating it."""
