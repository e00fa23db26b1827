"""Declaring, checking and calling tools, and the plumbing that every room shares."""
