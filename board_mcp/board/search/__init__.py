"""Lists of cards: filters, text search and saved views."""
