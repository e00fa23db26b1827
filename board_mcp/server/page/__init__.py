"""The routes behind the web board: its files, and waiting for the next change."""
