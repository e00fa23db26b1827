"""The terminal: commands, prompts and rendering."""
