"""The workspace's side of the gate: the checks, their tickets and their runs."""
