"""What happened and where things stand, read from the cards and the event log."""
