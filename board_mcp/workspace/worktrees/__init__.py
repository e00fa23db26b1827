"""The worktrees that cards are worked in: making them ready, and clearing them away."""
