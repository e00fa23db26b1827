"""Telling from git where a done card's code is, whoever put it there."""
