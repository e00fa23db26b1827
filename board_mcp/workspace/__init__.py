"""What runs on the user's machine: links, git and the gate."""
