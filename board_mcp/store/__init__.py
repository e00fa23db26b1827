"""Connections, transactions, migrations and every difference between database engines."""
