"""Columns, their roles and their limits."""
