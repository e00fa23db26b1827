"""Sprints, epics, relations, labels, attachments, views and plans."""
