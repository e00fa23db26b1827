"""Sprints and their figures."""
