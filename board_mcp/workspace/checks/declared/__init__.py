"""What a project says that it runs: in its scripts, its task runners and its CI. These files are only read."""
