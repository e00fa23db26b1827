"""The Model Context Protocol: messages in, messages out. Knows nothing of boards."""
