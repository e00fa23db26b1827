"""A guarded console for other people's PostgreSQL databases."""
