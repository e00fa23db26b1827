"""Clearing a landed card's worktree and branch away."""
