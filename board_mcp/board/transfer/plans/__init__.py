"""The cards of a plan file: known again when the file has changed, and kept in step with it."""
