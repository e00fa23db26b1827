"""Cards: their fields, states, history and attachments."""
