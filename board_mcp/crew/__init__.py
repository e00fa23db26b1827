"""`run`: starts agents on cards, supervises them in code, and lands what they finish."""
