"""The help on the screen, and the reference pages."""
