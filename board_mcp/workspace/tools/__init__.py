"""The tools that draw on several of the other folders."""
