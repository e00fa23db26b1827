"""Plumbing: files, HTTP, processes, time and text."""
