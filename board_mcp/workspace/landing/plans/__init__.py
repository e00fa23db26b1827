"""A plan travels with git: landing ticks its boxes, and trailers say which tasks a commit has done."""
