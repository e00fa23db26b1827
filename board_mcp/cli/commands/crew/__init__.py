"""Working through the board unattended."""
