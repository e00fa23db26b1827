"""Other hosts, through the system's ssh."""
