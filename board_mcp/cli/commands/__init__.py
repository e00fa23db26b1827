"""The subcommands. The build finds them here and lists them in the manifest."""
