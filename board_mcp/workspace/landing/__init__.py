"""Bringing done cards onto the main branch without turning it red. queue.py has the theory."""
